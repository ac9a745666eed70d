import { objectActions } from "../../actions/objects.ts";
import { setFieldAction } from "../../actions/set-field.ts";
import { calicoProbes } from "../../probes/calico.ts";
import { nodeNetworkProbes } from "../../probes/node-network.ts";
import { workloadProbes } from "../../probes/workloads.ts";
import type { Module } from "../module.ts";

export const calicoModule: Module = {
  parts: () => ({
    probes: [...workloadProbes, ...calicoProbes, ...nodeNetworkProbes],
    actions: [setFieldAction, ...objectActions],
  }),
};
