import { nodeHealthActions } from "../../actions/node-health.ts";
import { unitActions } from "../../actions/units.ts";
import { clockSkew } from "../../playbooks/node/clock-skew.ts";
import { cloudTaintStuck } from "../../playbooks/node/cloud-taint-stuck.ts";
import { csrPending } from "../../playbooks/node/csr-pending.ts";
import { diskPressure } from "../../playbooks/node/disk-pressure.ts";
import { kubeletCertExpired } from "../../playbooks/node/kubelet-cert-expired.ts";
import { kubeletStopped } from "../../playbooks/node/kubelet-stopped.ts";
import { runtimeStopped } from "../../playbooks/node/runtime-stopped.ts";
import { certificateRequestsProbe } from "../../probes/certificate-requests.ts";
import { kubeletApiProbes } from "../../probes/kubelet-api.ts";
import { nodeHealthProbes } from "../../probes/node-health.ts";
import type { Module } from "./module.ts";

export const nodesModule: Module = {
  playbooks: [
    cloudTaintStuck,
    clockSkew,
    diskPressure,
    runtimeStopped,
    kubeletCertExpired,
    kubeletStopped,
    csrPending,
  ],
  parts: () => ({
    probes: [...nodeHealthProbes, ...kubeletApiProbes, certificateRequestsProbe],
    actions: [...unitActions, ...nodeHealthActions],
  }),
};
