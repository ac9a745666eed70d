import { Refusal } from "../../../shared/domain/failure.ts";
import { Incident, isOpen, OPEN_STATUSES, type StoredIncident } from "../../../shared/domain/incident.ts";
import { incidentJob } from "../../../shared/domain/job.ts";
import type { Actor } from "../../../shared/domain/journal.ts";
import { plainLine, sentence } from "../../../shared/domain/text.ts";
import { iso } from "../../../shared/domain/time.ts";
import type { StoreReader } from "../../../shared/store/store.ts";
import type { EngineServices } from "../engine-services.ts";
import { type Change, closing, entry, transact } from "../incidents/change.ts";
import { afterReview, reviewKey } from "../incidents/review.ts";
import { newSessionId } from "../jobs/sessions.ts";

export function mayAccess({ clusters }: Actor, cluster: string): boolean {
  return clusters === undefined || clusters.includes(cluster);
}

/** An incident of another cluster reads as missing, so its existence is not given away. */
export async function incidentFor(store: StoreReader, id: string, actor: Actor): Promise<StoredIncident> {
  const incident = await store.incident(id);
  if (incident && mayAccess(actor, incident.target.cluster)) return incident;
  throw new Refusal(
    "not-found",
    `There is no incident ${plainLine(id, 80)}${actor.clusters ? " in your clusters" : ""}.`,
  );
}

function checkPlan({ plan }: StoredIncident, planHash: string | undefined): void {
  if (planHash === undefined || plan?.hash === planHash) return;
  const current = plan
    ? `The current plan is ${plan.hash}: read it, and decide again.`
    : "The incident has no plan now.";
  throw new Refusal("conflict", `That is not the current plan. ${current}`);
}

function wrongStatus({ status, mergedInto }: StoredIncident, verb: string): Refusal {
  const state = mergedInto ? `was merged into ${mergedInto}` : `is ${status}`;
  return new Refusal("conflict", `The incident ${state}, so there is nothing to ${verb}.`);
}

async function decide(
  services: EngineServices,
  id: string,
  actor: Actor,
  write: (change: Change, incident: StoredIncident) => Promise<StoredIncident>,
): Promise<Incident> {
  return Incident.parse(
    await transact(services, undefined, async (change) =>
      write(change, await incidentFor(change.tx, id, actor)),
    ),
  );
}

export function approve(
  services: EngineServices,
  id: string,
  planHash: string,
  actor: Actor,
): Promise<Incident> {
  return decide(services, id, actor, async (change, incident) => {
    checkPlan(incident, planHash);
    if (incident.status !== "awaiting-approval") {
      if (incident.approval?.planHash === planHash && !incident.repair?.undo && incident.outcome === null)
        return incident;
      throw wrongStatus(incident, "approve");
    }
    const approval = { planHash, by: actor.name, via: actor.via, at: iso(change.now) };
    const summary = `Approved by ${actor.name}, through ${actor.via}.`;
    return change.save(incident, { status: "repairing", summary, approval }, [
      entry("approved", summary, approval, actor.name),
    ]);
  });
}

export function reject(
  services: EngineServices,
  id: string,
  options: { planHash?: string; reason?: string },
  actor: Actor,
) {
  return decide(services, id, actor, async (change, incident) => {
    checkPlan(incident, options.planHash);
    if (incident.outcome === "rejected") return incident;
    const parked = incident.status === "awaiting-approval" || incident.status === "deferred";
    if (!parked || !incident.plan) throw wrongStatus(incident, "reject");

    const reason = options.reason ? ` ${sentence(plainLine(options.reason))}` : "";
    const summary = `Rejected by ${actor.name}, through ${actor.via}.${reason}`;
    const data = { planHash: incident.plan.hash, via: actor.via };
    const [patch, closed] = closing("no-action", summary, {
      outcome: "rejected",
      standing: incident.reviewOf === null,
    });
    const after = await change.save(incident, patch, [
      entry("rejected", summary, data, actor.name),
      ...closed,
    ]);
    await afterReview(change, after);
    return after;
  });
}

/** Tells the person at once when an object has since been changed. The worker checks again before it writes. */
async function refuseIfDrifted(
  { fleet, plugins }: EngineServices,
  { id, target, plan, repair }: StoredIncident,
): Promise<void> {
  const cluster = await fleet.get(target.cluster);
  if (!cluster || !plan) return;
  for (const [index, step] of plan.steps.entries()) {
    const { state, receipt } = repair?.steps[index] ?? {};
    if (state !== "done" || !step.undoable || !step.object) continue;
    const nodes = cluster.openSession({ id: newSessionId() });
    const seen = await plugins.actions
      .find(({ name }) => name === step.action)
      ?.observe(step.input, { incidentId: id, cluster, kube: cluster.kube, nodes, receipt })
      .catch(() => undefined)
      .finally(() => nodes.close());
    if (seen?.state === "drifted")
      throw new Refusal("conflict", `${sentence(seen.reason)} Nothing was undone.`);
  }
}

export async function undo(
  services: EngineServices,
  id: string,
  options: { planHash?: string },
  actor: Actor,
) {
  const seen = await incidentFor(services.store, id, actor);
  if (seen.undoable) await refuseIfDrifted(services, seen);
  return decide(services, id, actor, async (change, incident) => {
    checkPlan(incident, options.planHash);
    const { repair, causeKey, status } = incident;
    if (repair?.undo?.ends === "undone" && (isOpen(incident) || status === "undone")) return incident;
    if (status === "repairing")
      throw new Refusal("conflict", "A step is running. Undo it in a moment, or pause.");
    if (!repair || !incident.undoable) {
      throw new Refusal(
        "conflict",
        repair ? "None of its steps can be undone." : "It changed nothing, so there is nothing to undo.",
      );
    }
    for (const key of causeKey === null ? [] : [causeKey, reviewKey(causeKey)]) {
      const [other] = await change.tx.findIncidents({ causeKey: key, statuses: OPEN_STATUSES }, 1);
      if (other && other.id !== id)
        throw new Refusal("conflict", `Incident ${other.id} is open for the same cause. Settle that first.`);
    }

    const reason = `Undone at the request of ${actor.name}, through ${actor.via}.`;
    const undoing = { ...repair, setbacks: 0, undo: { reason, ends: "undone" as const } };
    await change.wake(incidentJob(id));
    return change.save(
      incident,
      { status: "repairing", summary: "Undoing.", outcome: null, standing: false, repair: undoing },
      [entry("undo-requested", reason, { via: actor.via }, actor.name)],
    );
  });
}
