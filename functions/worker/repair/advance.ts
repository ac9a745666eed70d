import { setTimeout as sleep } from "node:timers/promises";
import { isOpen, leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { type EngineServices, playbookNamed, policyOf } from "../engine-services.ts";
import { awaitsDiagnosis, closing, entry, transact } from "../incidents/change.ts";
import { openReview } from "../incidents/review.ts";
import type { EngineJob, Work } from "../jobs/work.ts";
import { applyNext } from "./apply.ts";
import { type RepairContext, Superseded } from "./context.ts";
import { undoNext } from "./undo.ts";
import { verifyOnce } from "./verify.ts";

/** Shorter waits happen in place, and keep the probe pods. */
const IN_PLACE_MS = 5 * SECOND;

async function loadContext(
  services: EngineServices,
  work: Work,
  incident: StoredIncident,
  now: number,
): Promise<RepairContext | string> {
  const { plan, scene, target } = incident;
  const finding = leadFinding(incident);
  const cluster = await services.fleet.get(target.cluster);
  const playbook = playbookNamed(services, finding?.playbook);
  if (!cluster) return `The cluster ${target.cluster} is no longer in the config.`;
  if (!playbook || !finding || !plan || !scene)
    return `The playbook ${finding?.playbook} is no longer loaded.`;
  const unknown = plan.steps.find(
    ({ action }) => !services.plugins.actions.some(({ name }) => name === action),
  );
  if (unknown) return `There is no action named ${unknown.action}.`;
  const policy = policyOf(services.config, cluster);
  return { services, work, cluster, policy, playbook, incident, finding, plan, scene: { ...scene, now } };
}

/** A closed incident's wake-up: a workaround's review, or another look at what was expected. */
async function revisit(services: EngineServices, work: Work, { id, target }: StoredIncident): Promise<void> {
  const policy = policyOf(services.config, await services.fleet.get(target.cluster));
  await transact(services, work, async (change) => {
    const incident = await change.tx.incident(id);
    if (!incident || isOpen(incident)) return;
    const playbook = playbookNamed(services, leadFinding(incident)?.playbook);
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

async function runStage(
  services: EngineServices,
  work: Work,
  incident: StoredIncident,
  now: number,
): Promise<void> {
  if (!isOpen(incident)) return revisit(services, work, incident);
  const context = await loadContext(services, work, incident, now);
  if (typeof context === "string") {
    return transact(services, work, async (change) => {
      const latest = await change.tx.incident(incident.id);
      if (latest?.status === incident.status)
        await change.save(latest, ...closing("escalated", `${context} Its journal shows what was done.`));
    });
  }
  if (incident.repair?.undo) return undoNext(context, incident.repair.undo);
  return incident.status === "verifying" ? verifyOnce(context) : applyNext(context);
}

/** Runs an incident until it must wait or the worker's time is up, and gives when to come back. */
async function advance(services: EngineServices, work: Work, id: string): Promise<number | null> {
  for (let first = true; ; first = false) {
    const incident = await services.store.incident(id);
    if (!incident || awaitsDiagnosis(incident) || incident.status === "awaiting-approval") return null;
    if (!isOpen(incident) && incident.wakeAt === null) return null;

    const now = await services.store.now();
    const wakeAt = incident.wakeAt === null ? now : Date.parse(incident.wakeAt);
    // An open incident that is woken early has news: a pause, a resume, a budget that was freed.
    const waitMs = first && isOpen(incident) ? 0 : Math.max(0, wakeAt - now);
    const inPlace = waitMs <= IN_PLACE_MS && incident.status !== "deferred";
    if (!first && !work.hasTime(waitMs)) return wakeAt;
    if (waitMs > 0 && !inPlace) return wakeAt;
    if (waitMs > 0) await sleep(waitMs, undefined, { signal: work.signal });
    else {
      await runStage(services, work, incident, now).catch((error: unknown) => {
        if (!(error instanceof Superseded)) throw error;
      });
    }
  }
}

export function incidentHandler(services: EngineServices): EngineJob {
  return { kind: "incident", run: (id, work) => advance(services, work, id) };
}
