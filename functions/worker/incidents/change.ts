import { v7 as timeOrderedId } from "uuid";
import {
  hasWritten,
  isOpen,
  leadFinding,
  type StoredIncident,
  stepsInPlace,
  waitsForPerson,
} from "../../../shared/domain/incident.ts";
import { incidentJob, type Job, jobKey } from "../../../shared/domain/job.ts";
import { ENGINE, type NewEntry } from "../../../shared/domain/journal.ts";
import { type Reach, reachOf, type Target } from "../../../shared/domain/target.ts";
import { iso, SECOND } from "../../../shared/domain/time.ts";
import type { Transaction } from "../../../shared/store/store.ts";
import type { EngineServices } from "../engine-services.ts";
import { LeaseLost } from "../jobs/lease.ts";
import type { Work } from "../jobs/work.ts";
import type { IncidentChange } from "../plugins.ts";
import { followUpJob, listLeftovers, trackLeftovers } from "./leftovers.ts";
import { checkTransition } from "./transitions.ts";

export type Patch = Partial<Omit<StoredIncident, "id" | "undoable" | "closedAt" | "updatedAt">>;

/** A change of an incident, with its journal entries. */
export type Update = [Patch, NewEntry[]];

export const DIAGNOSE = "diagnose";

/** Its lease is what lets one diagnosis run at a time. Machines have a job of their own, as they cannot wait. */
export const diagnoseJob = (cluster: string, reach: Reach = "cluster"): Job => ({
  kind: DIAGNOSE,
  id: `${reach}/${cluster}`,
});

export function entry(type: string, summary: string, data?: unknown, actor = ENGINE): NewEntry {
  return { actor, type, summary, data };
}

export function awaitsDiagnosis({ status, plan }: StoredIncident): boolean {
  return status === "diagnosing" || (status === "deferred" && plan === null);
}

function canUndo(incident: StoredIncident): boolean {
  return incident.status !== "repairing" && stepsInPlace(incident).some(({ step }) => step.undoable);
}

/** A plan that has written waits for nothing past its deadline. A proof has its own time limit. */
function timing(incident: StoredIncident): Pick<StoredIncident, "deadline" | "wakeAt"> {
  const { status, deadline, wakeAt } = incident;
  if (!deadline || !isOpen(incident) || status === "verifying" || !hasWritten(incident))
    return { deadline: null, wakeAt };
  const tooLate = wakeAt === null ? status !== "repairing" : Date.parse(wakeAt) > Date.parse(deadline);
  return { deadline, wakeAt: tooLate ? deadline : wakeAt };
}

/** Each escalation calls for a person anew, whatever became of an earlier one. */
function attention(before: StoredIncident | undefined, next: StoredIncident): Patch {
  // So does a graver alert, which pages.
  if (before?.status !== next.status || (before.quiet && !next.quiet && next.standing))
    return { waiting: waitsForPerson({ ...next, waiting: true }), closed: undefined, clearedAt: undefined };
  const over = next.closed || next.clearedAt || (before.standing && !next.standing);
  return { waiting: waitsForPerson(next) && !over };
}

/** The job that takes an incident further, and when. */
export function nextWork(incident: StoredIncident, now: number): { job: Job; at: number } | undefined {
  const { id, status, target, wakeAt } = incident;
  const busy = status === "diagnosing" || status === "repairing" || status === "verifying";
  if (wakeAt === null && !busy) return undefined;
  const job = awaitsDiagnosis(incident) ? diagnoseJob(target.cluster, reachOf(target)) : incidentJob(id);
  return { job, at: wakeAt === null ? now : Date.parse(wakeAt) };
}

/** One transaction. An incident, its journal, its next wake-up and its notices are written together or not at all. */
export class Change {
  readonly tx: Transaction;
  readonly now: number;
  readonly wakes = new Map<string, { job: Job; at: number }>();
  readonly saved: IncidentChange[] = [];
  readonly #drafts = new Set<StoredIncident>();
  readonly #services: EngineServices;
  readonly #running: string | undefined;

  constructor(services: EngineServices, tx: Transaction, now: number, running: Job | undefined) {
    this.#services = services;
    this.tx = tx;
    this.now = now;
    this.#running = running && jobKey(running);
  }

  readonly wake = async (job: Job, at = this.now): Promise<void> => {
    const key = jobKey(job);
    if ((this.wakes.get(key)?.at ?? Number.POSITIVE_INFINITY) <= at) return;
    await this.tx.wake(job, at);
    this.wakes.set(key, { job, at });
  };

  static blank(id: string, target: Target, now: number, wantedBy: string[] = []): StoredIncident {
    return {
      id,
      status: "diagnosing",
      summary: "Looking for the cause.",
      target,
      signalCount: 0,
      mergedInto: null,
      outcome: null,
      findings: [],
      plan: null,
      approval: null,
      proof: null,
      undoable: false,
      standing: false,
      reviewOf: null,
      createdAt: iso(now),
      updatedAt: iso(now),
      closedAt: null,
      wakeAt: null,
      causeKey: null,
      requested: null,
      wantedBy,
      held: false,
      scene: null,
      nodeUids: {},
      looks: 0,
      confirmedAt: null,
      repair: null,
    };
  }

  /** An incident that exists only once it is saved. */
  draft(target: Target, wantedBy: string[] = []): StoredIncident {
    const id = timeOrderedId({ msecs: this.now, seq: this.#drafts.size });
    const blank = Change.blank(id, target, this.now, wantedBy);
    this.#drafts.add(blank);
    return blank;
  }

  isDraft(incident: StoredIncident): boolean {
    return this.#drafts.has(incident);
  }

  open(target: Target, patch: Patch, entries: readonly NewEntry[]): Promise<StoredIncident> {
    return this.#write(undefined, { ...this.draft(target), ...patch }, entries);
  }

  save(before: StoredIncident, patch: Patch, entries: readonly NewEntry[] = []): Promise<StoredIncident> {
    checkTransition(before, { ...before, ...patch });
    // A wake-up time belongs to the status that set it.
    const moved = patch.status !== undefined && patch.status !== before.status;
    const stored = this.isDraft(before) ? undefined : before;
    return this.#write(stored, { ...before, ...(moved && { wakeAt: null }), ...patch }, entries);
  }

  async #followUp({ target: { cluster } }: StoredIncident): Promise<void> {
    if ((await listLeftovers(this.tx, cluster)).length > 0) await this.wake(followUpJob(cluster));
  }

  async #write(before: StoredIncident | undefined, next: StoredIncident, entries: readonly NewEntry[]) {
    const moved = before?.status !== next.status;
    const closedAt = isOpen(next) ? null : moved ? iso(this.now) : next.closedAt;
    const after = {
      ...next,
      ...timing(next),
      ...attention(before, next),
      closedAt,
      updatedAt: iso(this.now),
      undoable: canUndo(next),
    };
    await this.tx.saveIncident(after);
    const added = await trackLeftovers(this.tx, this.#services.plugins.actions, before, after);
    if (added || (moved && !isOpen(after) && after.repair)) await this.#followUp(after);
    if (entries.length > 0) await this.tx.appendJournal(after.id, entries);

    const work = moved || before?.wakeAt !== after.wakeAt ? nextWork(after, this.now) : undefined;
    // The running job says itself when it is next due.
    if (work && jobKey(work.job) !== this.#running) await this.wake(work.job, work.at);
    const change = { before, after, entries };
    for (const observe of this.#services.plugins.observers) await observe(change, this.tx, this.wake);
    this.saved.push(change);
    return after;
  }
}

function report({ log, metrics }: EngineServices, { before, after, entries }: IncidentChange): void {
  const { id, status, target } = after;
  for (const { type, actor, summary } of entries) {
    log.info({ incident: id, cluster: target.cluster, status, event: type, actor }, summary);
  }
  if (isOpen(after) || before?.status === status) return;
  const playbook = leadFinding(after)?.playbook ?? "";
  metrics.closed.inc({ cluster: target.cluster, playbook, status });
  if (before && isOpen(before) && (status === "repaired" || status === "mitigated")) {
    metrics.repair.observe(
      { playbook },
      (Date.parse(after.updatedAt) - Date.parse(after.createdAt)) / SECOND,
    );
  }
}

function announce(services: EngineServices, work: Work | undefined, change: Change): void {
  for (const saved of change.saved) report(services, saved);
  for (const { job, at } of change.wakes.values()) {
    const cluster = change.saved.find(({ after }) => after.id === job.id)?.after.target.cluster;
    if (at <= change.now && work?.takeOver(job, cluster)) continue;
    services.dispatcher.send(job, at - change.now, cluster);
  }
}

/** Runs a change, fenced by the lease of `work` if there is one, and then queues the jobs that it woke. */
export async function transact<T>(
  services: EngineServices,
  work: Work | undefined,
  write: (change: Change) => Promise<T>,
  options?: { repeatable: boolean },
): Promise<T> {
  const { change, result } = await services.store.transact(async (tx) => {
    if (work && (work.signal.aborted || !(await tx.holds(work.lease)))) throw new LeaseLost();
    const change = new Change(services, tx, await tx.now(), work?.lease.job);
    return { change, result: await write(change) };
  }, options);
  announce(services, work, change);
  return result;
}

/** The patch and journal entry for a fault that outlived its incident, and has now gone. */
export function clearing({ now }: Change, summary: string): Update {
  return [{ standing: false, clearedAt: iso(now) }, [entry("fault-gone", summary)]];
}

/** The patch and journal entry that end an incident. */
export function closing(
  status: "repaired" | "mitigated" | "escalated" | "undone" | "no-action",
  summary: string,
  more: Patch = {},
): Update {
  const patch = { status, summary, wakeAt: null, ...more };
  return [patch, [entry("closed", summary, { status, outcome: more.outcome ?? null })]];
}
