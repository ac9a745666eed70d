import { z } from "zod";
import { leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { RecordKind, StoreReader } from "../../../shared/store/store.ts";
import { type Change, entry } from "./change.ts";

const FailedRungs = z.object({
  cluster: z.string(),
  playbook: z.string(),
  uid: z.string(),
  rungs: z.number(),
});
const FAILED_RUNGS: RecordKind<z.infer<typeof FailedRungs>> = { name: "failed-rungs", schema: FailedRungs };

/** For a diagnosis, in which a playbook chooses its rung. */
export async function failedRungsIn(store: StoreReader, name: string) {
  const found = await store.records.list(FAILED_RUNGS, { prefix: `${name}/` });
  const own = found.flatMap(({ value: { cluster, ...failed } }) => (cluster === name ? failed : []));
  return own.length > 0 ? own : undefined;
}

function keyOf(incident: StoredIncident): string {
  const { playbook, subject } = leadFinding(incident) ?? {};
  return `${incident.target.cluster}/${playbook}/${subject?.uid}`;
}

export async function failedRungsOf(store: StoreReader, incident: StoredIncident): Promise<number> {
  return (await store.records.get(FAILED_RUNGS, keyOf(incident)))?.rungs ?? 0;
}

export function endedLadder({ status, plan, proof }: StoredIncident): boolean {
  return (
    status === "escalated" && proof?.result === "failed" && !!plan?.rung && plan.rung.number === plan.rung.of
  );
}

/**
 * Remembers a rung whose proof has failed, and forgets them all once one has passed. True if the next rung is due,
 * which it is not while anything of this one has resisted its undo.
 */
export async function noteRung({ tx }: Change, incident: StoredIncident, failed: boolean): Promise<boolean> {
  const { target, plan, proof, repair } = incident;
  const { playbook, subject } = leadFinding(incident) ?? {};
  if (!plan?.rung || !playbook || !subject?.uid) return false;
  const { number, of, rememberMs } = plan.rung;
  const key = keyOf(incident);
  if (proof?.result === "passed" && !repair?.undo) await tx.records.delete(FAILED_RUNGS, key);
  if (!failed || proof?.result !== "failed") return false;

  const had = { cluster: target.cluster, playbook, uid: subject.uid, rungs: number };
  await tx.records.put(FAILED_RUNGS, key, had, { ttlMs: rememberMs });
  return number < of && !repair?.steps.some(({ problem }) => problem);
}

/** Each rung is an incident, with its own diagnosis, plan, approval and undo. `next` is a draft, and takes the signals. */
export async function openNextRung(
  change: Change,
  last: StoredIncident,
  next: StoredIncident,
): Promise<void> {
  const { id, causeKey, requested, held, scene, signalCount, continues } = last;
  const about = leadFinding(last)?.about ?? [];
  const signals = scene?.signals.filter(({ node }) => node === undefined || about.includes(node)) ?? [];
  const patch = {
    previousRung: id,
    continues,
    causeKey,
    requested,
    held,
    signalCount,
    scene: scene && { ...scene, signals },
  };
  const summary = `Rung ${last.plan?.rung?.number} did not work in incident ${id}, so the next is due.`;
  await change.save(next, patch, [entry("opened", summary)]);
  await change.tx.moveSignals(id, next.id);
}
