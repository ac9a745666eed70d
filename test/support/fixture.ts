import type { ClusterOptions, SimulatedCluster } from "../../functions/demo/simulation/cluster.ts";
import type { Circumstances } from "./simulated-diagnosis.ts";

/**
 * One fault in an otherwise healthy three-node cluster. Each file in test/fixtures exports one as its default,
 * or a list of variants. `arrange` changes the simulated cluster, and `answers` replace single facts.
 */
export interface Fixture extends Circumstances {
  /** Tells variants apart. */
  variant?: string;
  /** The one playbook that may claim it. */
  playbook: string;
  cause?: string;
  /** "fault" unless given. */
  verdict?: "fault" | "expected";
  /** A playbook that rightly says "expected" of the cluster in which this fault occurs. */
  alsoExpected?: string;
  cluster?: ClusterOptions;
  arrange?(cluster: SimulatedCluster): void;
}
