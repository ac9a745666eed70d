import { catalogue } from "../../playbooks/catalogue.ts";
import { installProbes } from "../../probes/install.ts";
import { leaseProbe } from "../../probes/leases.ts";
import { manifestProbe } from "../../probes/manifest.ts";
import type { Module } from "./module.ts";

export const readinessModule: Module = {
  playbooks: catalogue.readiness,
  parts: () => ({ probes: [leaseProbe, ...installProbes, manifestProbe] }),
};
