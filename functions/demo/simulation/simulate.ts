import { type ClusterOptions, SimulatedCluster } from "./cluster.ts";
import { simulateNetwork } from "./network-commands.ts";
import { simulateReadiness } from "./readiness.ts";

/** Each adds the objects and command answers that its playbooks expect of a healthy cluster. */
const EXTENSIONS = [simulateReadiness, simulateNetwork];

/** A simulated cluster that every playbook finds healthy, until something is done to it. */
export function simulateCluster(options: ClusterOptions = {}): SimulatedCluster {
  const cluster = new SimulatedCluster(options);
  for (const extend of EXTENSIONS) extend(cluster);
  return cluster;
}
