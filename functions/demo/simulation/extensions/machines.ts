import type { SimulatedCluster } from "../cluster.ts";

export function simulateMachines(_cluster: SimulatedCluster): void {}
