import { mayBeInPlace, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import type { Budget, Policy } from "../../../shared/domain/policy.ts";
import type { Change } from "../incidents/change.ts";
import type { PastRepair } from "./history.ts";
import type { NodeAvailability } from "./node-availability.ts";
import type { TakenNode } from "./taken-nodes.ts";
import type { Write } from "./write.ts";

/** Why the next step may not run. */
export type Hold = { waitsFor: string; retryInMs?: number } | { escalate: string };

export interface GuardInput {
  change: Change;
  incident: StoredIncident;
  plan: Plan;
  write: Write;
  policy: Policy;
  fleetBudget: Budget;
  /** Undefined when the write names no node, or before the cluster has been read. */
  availability: NodeAvailability | undefined;
  /** In the whole fleet, and by any plan, this one included. */
  taken: TakenNode[];
  /** Every other open incident in the fleet. */
  open: StoredIncident[];
  /** Other repairs begun lately, in the whole fleet. */
  history: PastRepair[];
}

/** Runs in the transaction that writes the step's intent, so two workers cannot both take the last place. */
export type Guard = (input: GuardInput) => Hold | undefined | Promise<Hold | undefined>;

export function inCluster(incidents: readonly StoredIncident[], cluster: string): StoredIncident[] {
  return incidents.filter(({ target }) => target.cluster === cluster);
}

/** The node that an open repair is working on or proving, and any that it has taken out of service. */
export function nodesHeldBy({ plan, repair }: StoredIncident): string[] {
  const begun = plan?.steps.filter((_, index) => mayBeInPlace(repair?.steps[index])) ?? [];
  const held = begun.filter(
    (step) => step.disruptive || step === begun.findLast(({ node }) => node !== undefined),
  );
  return [...new Set(held.flatMap(({ node }) => node ?? []))];
}
