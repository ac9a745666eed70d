import type { SimulatedCluster } from "../cluster.ts";

export function simulateNodes(_cluster: SimulatedCluster): void {}
