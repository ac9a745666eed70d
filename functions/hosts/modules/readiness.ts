import { calicoInstall } from "../../playbooks/calico-install/index.ts";
import { cniAbsent } from "../../playbooks/cni-absent/index.ts";
import { cniAgent } from "../../playbooks/cni-agent.ts";
import { kubeVipDown } from "../../playbooks/kube-vip-down.ts";
import { installProbes } from "../../probes/install.ts";
import { leaseProbe } from "../../probes/leases.ts";
import { manifestProbe } from "../../probes/manifest.ts";
import type { Module } from "./module.ts";

export const readinessModule: Module = {
  playbooks: [calicoInstall, cniAbsent, cniAgent, kubeVipDown],
  parts: () => ({ probes: [leaseProbe, ...installProbes, manifestProbe] }),
};
