import { hostNetworkActions } from "../../actions/host-network.ts";
import { networkPlaybooks } from "../../playbooks/network/index.ts";
import { cniStateProbes } from "../../probes/cni-state.ts";
import { kernelProbes } from "../../probes/kernel.ts";
import { serviceProbes } from "../../probes/services.ts";
import { settingProbes } from "../../probes/settings.ts";
import { trafficProbes } from "../../probes/traffic.ts";
import type { Module } from "./module.ts";

export const networkModule: Module = {
  playbooks: networkPlaybooks,
  parts: () => ({
    probes: [...trafficProbes, ...kernelProbes, ...serviceProbes, ...settingProbes, ...cniStateProbes],
    actions: hostNetworkActions,
  }),
};
