import { deleteConntrackEntriesAction } from "../../actions/conntrack.ts";
import { openFirewalldAction } from "../../actions/firewalld.ts";
import { hostNetworkActions } from "../../actions/host-network.ts";
import { catalogue } from "../../playbooks/catalogue.ts";
import { guardedTracer } from "../../playbooks/trace-admission.ts";
import { cniStateProbes } from "../../probes/cni-state.ts";
import { conntrackProbes } from "../../probes/conntrack.ts";
import { firewalldProbe } from "../../probes/firewalld.ts";
import { kernelProbes } from "../../probes/kernel.ts";
import { networkPolicyProbes } from "../../probes/network-policy.ts";
import { serviceProbes } from "../../probes/services.ts";
import { settingProbes } from "../../probes/settings.ts";
import { sweepProbes } from "../../probes/sweep.ts";
import { traceProbes } from "../../probes/trace.ts";
import type { Module } from "./module.ts";

export const networkModule: Module = {
  playbooks: catalogue.network,
  parts: () => ({
    probes: [
      ...kernelProbes,
      ...serviceProbes,
      ...networkPolicyProbes,
      ...settingProbes,
      ...cniStateProbes,
      ...sweepProbes,
      ...traceProbes,
      ...conntrackProbes,
      firewalldProbe,
    ],
    actions: [...hostNetworkActions, openFirewalldAction, deleteConntrackEntriesAction],
    tracer: guardedTracer,
  }),
};
