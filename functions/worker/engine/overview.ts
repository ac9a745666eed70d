import { Incident, OPEN_STATUSES } from "../../../shared/domain/incident.ts";
import type { Actor } from "../../../shared/domain/journal.ts";
import { Leftover, type Overview } from "../../../shared/domain/overview.ts";
import { iso } from "../../../shared/domain/time.ts";
import { type EngineServices, policyOf } from "../engine-services.ts";
import { openBreakers } from "../guards/breaker.ts";
import { fleetBudgetOf, nodesUnderRepair } from "../guards/budget.ts";
import { inCluster } from "../guards/guard.ts";
import { lastHour, repairHistory } from "../guards/history.ts";
import { takenNodes } from "../guards/taken-nodes.ts";
import { LEFTOVERS } from "../incidents/leftovers.ts";
import { listPauses } from "../pauses.ts";
import { sourceStates } from "../sources.ts";
import { mayAccess } from "./decisions.ts";
import { currentAlerts } from "./self-check.ts";

export async function overview({ store, fleet, config }: EngineServices, actor: Actor): Promise<Overview> {
  const { clusters: scope } = actor;
  // What belongs to no one cluster, such as a vCenter or the queue, may name any of them.
  const visible = ({ cluster }: { cluster?: string | null }) =>
    cluster ? mayAccess(actor, cluster) : !scope;
  const now = await store.now();
  const open = await store.findIncidents({ clusters: scope, statuses: OPEN_STATUSES });
  const begun = lastHour(await repairHistory(store), now).filter(visible);
  const breakers = await openBreakers(store);
  const fleetBudget = fleetBudgetOf(config.fleetBudget);
  const workarounds = await store.findIncidents({ clusters: scope, statuses: ["mitigated"], standing: true });
  const taken = await takenNodes(store);
  const leftovers = (await store.records.list(LEFTOVERS)).map(({ value }) => value);

  const clusters = (await fleet.list())
    .filter(({ name }) => mayAccess(actor, name))
    .map((cluster) => {
      const { name } = cluster;
      const { mode, budget } = policyOf(config, cluster);
      const breaker = breakers.find((candidate) => candidate.cluster === name);
      return {
        name,
        mode,
        openIncidents: inCluster(open, name).length,
        budget: {
          nodesUnderRepair: nodesUnderRepair(inCluster(open, name)),
          nodeLimit: budget.nodes,
          repairsLastHour: begun.filter((past) => past.cluster === name).length,
          hourlyLimit: budget.repairsPerHour,
        },
        breaker: breaker ? { reason: breaker.reason, since: breaker.since } : null,
        takenNodes: taken.filter((one) => one.cluster === name).map(({ node }) => node),
        leftovers: leftovers
          .filter((left) => left.cluster === name)
          .map((left) => Leftover.parse(left))
          .sort((a, b) => a.since.localeCompare(b.since)),
      };
    });

  return {
    now: iso(now),
    clusters,
    fleetBudget: {
      nodesUnderRepair: nodesUnderRepair(open, true),
      nodeLimit: fleetBudget.nodes,
      repairsLastHour: begun.length,
      hourlyLimit: fleetBudget.repairsPerHour,
    },
    pauses: (await listPauses(store)).filter((pause) => pause.cluster === null || visible(pause)),
    sources: (await sourceStates(store, now))
      .filter(visible)
      .map(({ name, lastHeardAt, problem }) => ({ name, lastHeardAt, problem })),
    workarounds: workarounds.map((incident) => Incident.parse(incident)),
    alerts: (await currentAlerts(store)).filter(visible).map(({ name, summary }) => ({ name, summary })),
  };
}
