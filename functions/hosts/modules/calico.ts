import { objectActions } from "../../actions/objects.ts";
import { setFieldAction } from "../../actions/set-field.ts";
import { catalogue } from "../../playbooks/catalogue.ts";
import { calicoProbes } from "../../probes/calico.ts";
import { felixAgentsProbe } from "../../probes/felix-agents.ts";
import { ipipProbes } from "../../probes/ipip.ts";
import { nodeNetworkProbes } from "../../probes/node-network.ts";
import { trafficProbes } from "../../probes/traffic.ts";
import { workloadProbes } from "../../probes/workloads.ts";
import type { Module } from "./module.ts";

export const calicoModule: Module = {
  playbooks: catalogue.calico,
  parts: () => ({
    probes: [
      ...workloadProbes,
      ...calicoProbes,
      felixAgentsProbe,
      ...ipipProbes,
      ...nodeNetworkProbes,
      ...trafficProbes,
    ],
    actions: [setFieldAction, ...objectActions],
  }),
};
