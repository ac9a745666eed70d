import type { SimulatedCluster } from "../cluster.ts";

export function simulateNetwork(_cluster: SimulatedCluster): void {}
