import { setTimeout as sleep } from "node:timers/promises";
import { isOpen, leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { awaitsDiagnosis, closing, entry, transact } from "../change.ts";
import type { EngineJob, Work } from "../jobs/work.ts";
import { playbookNamed, policyOf, type Workshop } from "../workshop.ts";
import { applyNext } from "./apply.ts";
import { openReview } from "./review.ts";
import { Superseded, type Ticket } from "./ticket.ts";
import { undoNext } from "./undo.ts";
import { verifyOnce } from "./verify.ts";

/** Shorter waits happen in place, and keep the probe pods. */
const IN_PLACE_MS = 5 * SECOND;

async function ticketFor(
  shop: Workshop,
  work: Work,
  incident: StoredIncident,
  now: number,
): Promise<Ticket | string> {
  const { plan, scene, target } = incident;
  const finding = leadFinding(incident);
  const cluster = await shop.fleet.get(target.cluster);
  const playbook = playbookNamed(shop, finding?.playbook);
  if (!cluster) return `The cluster ${target.cluster} is no longer in the config.`;
  if (!playbook || !finding || !plan || !scene)
    return `The playbook ${finding?.playbook} is no longer loaded.`;
  const unknown = plan.steps.find(({ action }) => !shop.parts.actions.some(({ name }) => name === action));
  if (unknown) return `There is no action named ${unknown.action}.`;
  const policy = policyOf(shop.config, cluster);
  return { shop, work, cluster, policy, playbook, incident, finding, plan, scene: { ...scene, now } };
}

/** A closed incident's wake-up: a workaround's review, or another look at what was expected. */
async function revisit(shop: Workshop, work: Work, { id, target }: StoredIncident): Promise<void> {
  const policy = policyOf(shop.config, await shop.fleet.get(target.cluster));
  await transact(shop, work, async (change) => {
    const incident = await change.tx.incident(id);
    if (!incident || isOpen(incident)) return;
    const playbook = playbookNamed(shop, leadFinding(incident)?.playbook);
    if (incident.status === "mitigated" && playbook) await openReview(change, incident, playbook, policy);
    else if (incident.outcome !== "expected") await change.save(incident, { wakeAt: null });
    else {
      const summary = "The time allowed for this is over, so it is being diagnosed again.";
      await change.save(incident, { status: "diagnosing", outcome: null, summary }, [
        entry("reopened", summary),
      ]);
    }
  });
}

async function runStage(shop: Workshop, work: Work, incident: StoredIncident, now: number): Promise<void> {
  if (!isOpen(incident)) return revisit(shop, work, incident);
  const ticket = await ticketFor(shop, work, incident, now);
  if (typeof ticket === "string") {
    return transact(shop, work, async (change) => {
      const latest = await change.tx.incident(incident.id);
      if (latest)
        await change.save(latest, ...closing("escalated", `${ticket} Its journal shows what was done.`));
    });
  }
  if (incident.repair?.undo) return undoNext(ticket, incident.repair.undo);
  return incident.status === "verifying" ? verifyOnce(ticket) : applyNext(ticket);
}

/** Runs an incident until it must wait or the worker's time is up, and gives when to come back. */
async function advance(shop: Workshop, work: Work, id: string): Promise<number | null> {
  for (let first = true; ; first = false) {
    const incident = await shop.store.incident(id);
    if (!incident || awaitsDiagnosis(incident) || incident.status === "awaiting-approval") return null;
    if (!isOpen(incident) && incident.wakeAt === null) return null;

    const now = await shop.store.now();
    const wakeAt = incident.wakeAt === null ? now : Date.parse(incident.wakeAt);
    // An open incident that is woken early has news: a pause, a resume, a budget that was freed.
    const waitMs = first && isOpen(incident) ? 0 : Math.max(0, wakeAt - now);
    const inPlace = waitMs <= IN_PLACE_MS && incident.status !== "deferred";
    if (!first && !work.hasTime(waitMs)) return wakeAt;
    if (waitMs > 0 && !inPlace) return wakeAt;
    if (waitMs > 0) await sleep(waitMs, undefined, { signal: work.signal });
    else {
      await runStage(shop, work, incident, now).catch((error: unknown) => {
        if (!(error instanceof Superseded)) throw error;
      });
    }
  }
}

export function incidentHandler(shop: Workshop): EngineJob {
  return { kind: "incident", run: (id, work) => advance(shop, work, id) };
}
