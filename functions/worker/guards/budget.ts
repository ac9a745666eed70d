import { hasWritten, type StoredIncident } from "../../../shared/domain/incident.ts";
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

export const rateGuard: Guard = ({ change: { now }, incident, policy, fleetBudget, history }) => {
  if (hasWritten(incident)) return undefined;
  const { cluster } = incident.target;
  const begun = lastHour(history, now);
  const here = begun.filter((past) => past.cluster === cluster);
  return (
    overRate(here, policy.budget.repairsPerHour, cluster, now) ??
    overRate(begun, fleetBudget.repairsPerHour, "the fleet", now)
  );
};

export const nodeBudgetGuard: Guard = ({
  incident,
  write,
  policy,
  fleetBudget,
  availability,
  open,
  taken,
}) => {
  const { node, disruptive } = write;
  if (node === undefined) return undefined;
  const { cluster } = incident.target;
  // Nodes that are out count only against taking out one more. Otherwise a dead node would block its own repair.
  const takesOut = disruptive && availability !== undefined && !availability.outOfService.includes(node);
  if (!takesOut && nodesHeldBy(incident).includes(node)) return undefined;

  const away = takesOut ? taken.filter((one) => one.cluster !== cluster || one.node !== node) : [];
  const here = [
    ...new Set([
      ...nodesUnderRepair(inCluster(open, cluster)),
      ...(takesOut ? availability.outOfService : []),
      ...away.filter((one) => one.cluster === cluster).map((one) => one.node),
    ]),
  ];
  const state = takesOut ? "under repair or out of service" : "under repair";
  const { nodes: limit } = policy.budget;
  if (here.length >= limit)
    return {
      waitsFor: `${here.length} of ${limit} allowed nodes in ${cluster} are ${state} (${listOf(here)})`,
    };

  const everywhere = new Set([
    ...nodesUnderRepair(open, true),
    ...away.map((one) => `${one.cluster}/${one.node}`),
  ]);
  if (everywhere.size < fleetBudget.nodes) return undefined;
  // The incident's readers may be limited to its cluster, so the fleet's nodes go unnamed.
  return { waitsFor: `${fleetBudget.nodes} of ${fleetBudget.nodes} allowed nodes in the fleet are ${state}` };
};
