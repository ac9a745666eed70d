import type { StoredIncident } from "../../../shared/domain/incident.ts";
import type { Budget } from "../../../shared/domain/policy.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { HOUR } from "../../../shared/domain/time.ts";
import { type Guard, type Hold, inCluster, nodesHeldBy } from "./guard.ts";
import { lastHour, type PastRepair } from "./history.ts";

export function fleetBudgetOf(configured: Partial<Budget>): Budget {
  return { nodes: 10, repairsPerHour: 60, ...configured };
}

export function nodesUnderRepair(open: readonly StoredIncident[], qualified = false): string[] {
  const counted = open.filter(({ plan }) => plan?.risk !== "harmless");
  const names = counted.flatMap((one) =>
    nodesHeldBy(one).map((node) => (qualified ? `${one.target.cluster}/${node}` : node)),
  );
  return [...new Set(names)].sort();
}

function overRate(begun: PastRepair[], limit: number, where: string, now: number): Hold | undefined {
  if (begun.length < limit) return undefined;
  const freeAt = begun.map(({ at }) => at + HOUR).sort((a, b) => b - a)[limit - 1] ?? now;
  const waitsFor = `${limit} of ${limit} allowed repairs an hour have been started in ${where}`;
  return { waitsFor, retryInMs: freeAt - now };
}

export const rateGuard: Guard = ({ change: { now }, incident, plan, policy, fleetBudget, history }) => {
  if (incident.repair || plan.risk === "harmless") return undefined;
  const { cluster } = incident.target;
  const begun = lastHour(history, now);
  const here = begun.filter((past) => past.cluster === cluster);
  return (
    overRate(here, policy.budget.repairsPerHour, cluster, now) ??
    overRate(begun, fleetBudget.repairsPerHour, "the fleet", now)
  );
};

function overLimit(taken: string[], limit: number, where: string, state: string): Hold | undefined {
  if (taken.length < limit) return undefined;
  return {
    waitsFor: `${taken.length} of ${limit} allowed nodes in ${where} are ${state} (${listOf(taken)})`,
  };
}

export const nodeBudgetGuard: Guard = ({ incident, plan, step, policy, fleetBudget, availability, open }) => {
  const { node } = step;
  if (node === undefined || plan.risk === "harmless" || nodesHeldBy(incident).includes(node))
    return undefined;
  const { cluster } = incident.target;
  // This incident's last node is let go with this step, unless it was taken out of service.
  const kept = plan.steps.filter(({ disruptive }) => disruptive).map((earlier) => earlier.node);
  const own = nodesHeldBy(incident).filter(
    (held) => kept.includes(held) && availability?.outOfService.includes(held),
  );
  const here = [...nodesUnderRepair(inCluster(open, cluster)), ...own];
  // Nodes that are down count only against taking out one more. Otherwise a dead node would block its own repair.
  const takesOut =
    step.disruptive === true && availability !== undefined && !availability.outOfService.includes(node);
  const taken = [...new Set(takesOut ? [...here, ...availability.outOfService] : here)];
  const state = takesOut ? "under repair or out of service" : "under repair";
  const hold = overLimit(taken, policy.budget.nodes, cluster, state);
  if (hold || nodesUnderRepair(open, true).length + own.length < fleetBudget.nodes) return hold;
  // The incident's readers may be limited to its cluster, so the fleet's nodes go unnamed.
  return {
    waitsFor: `${fleetBudget.nodes} of ${fleetBudget.nodes} allowed nodes in the fleet are under repair`,
  };
};
