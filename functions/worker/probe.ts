import type { Cluster } from "../../shared/clients/cluster.ts";
import type { KubeReader } from "../../shared/clients/kube.ts";
import type { NodeSession } from "../../shared/clients/node-shell.ts";
import type { Absent, Fact, FactKind } from "../../shared/domain/evidence.ts";

/**
 * Facts are gathered in this order, so a cheap answer can spare a costly one.
 * `api` asks a cluster or a vendor. `node` runs a command that sends nothing through a tunnel.
 * An `experiment` is spoilt by tunnel traffic, and runs alone in its cluster. `traffic` is that traffic.
 */
export const COSTS = ["api", "node", "experiment", "traffic"] as const;
export type Cost = (typeof COSTS)[number];

export interface ProbeContext {
  cluster: Omit<Cluster, "kube" | "openSession" | "cleanUp">;
  kube: KubeReader;
  nodes: NodeSession;
  /** Another fact of the same round of evidence, gathered once. Throws `Failure` if it failed. */
  read<T>(fact: Fact<T>): Promise<T | Absent>;
}

export interface Probe {
  kind: string;
  cost: Cost;
  /** It is slow and disturbs nothing, so it starts as soon as any node is probed. It is still read in its turn. */
  early?: boolean;
  gather(args: unknown, context: ProbeContext): Promise<unknown>;
}

/** `gather` throws `Failure` when it cannot tell. It gives `absent` only when the system said so. */
export function defineProbe<Args, T>(
  fact: FactKind<Args, T>,
  cost: Cost,
  gather: (args: Args, context: ProbeContext) => Promise<NoInfer<T> | Absent>,
): Probe {
  return { kind: fact.kind, cost, gather: (args, context) => gather(fact.args.parse(args), context) };
}

export const early = (probe: Probe): Probe => ({ ...probe, early: true });
