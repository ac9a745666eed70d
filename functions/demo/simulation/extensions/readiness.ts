import type { SimulatedCluster } from "../cluster.ts";

export function simulateReadiness(_cluster: SimulatedCluster): void {}
