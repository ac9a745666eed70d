import { objectActions } from "../../actions/objects.ts";
import { setFieldAction } from "../../actions/set-field.ts";
import { calicoIpip } from "../../playbooks/calico-ipip/index.ts";
import { calicoVxlan } from "../../playbooks/calico-vxlan/index.ts";
import { calicoProbes } from "../../probes/calico.ts";
import { felixAgentsProbe } from "../../probes/felix-agents.ts";
import { ipipProbes } from "../../probes/ipip.ts";
import { nodeNetworkProbes } from "../../probes/node-network.ts";
import { workloadProbes } from "../../probes/workloads.ts";
import type { Module } from "./module.ts";

export const calicoModule: Module = {
  playbooks: [calicoVxlan, calicoIpip],
  parts: () => ({
    probes: [...workloadProbes, ...calicoProbes, felixAgentsProbe, ...ipipProbes, ...nodeNetworkProbes],
    actions: [setFieldAction, ...objectActions],
  }),
};
