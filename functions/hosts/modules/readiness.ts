import { leaseProbe } from "../../probes/leases.ts";
import type { Module } from "../module.ts";

export const readinessModule: Module = {
  parts: () => ({ probes: [leaseProbe] }),
};
