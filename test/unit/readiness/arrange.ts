import { daemonSet } from "../../../functions/demo/simulation/daemon-sets.ts";
import { withoutNetwork } from "../../../functions/demo/simulation/install.ts";
import { HOUR, iso } from "../../../shared/domain/time.ts";

export const ago = (ms) => iso(Date.now() - ms);

export const PULL_FAILS = { state: { waiting: { reason: "ImagePullBackOff" } } };
export const crashedAt = (startedAt) => ({
  restartCount: 7,
  state: { waiting: { reason: "CrashLoopBackOff" } },
  lastState: { terminated: { exitCode: 1, startedAt, finishedAt: startedAt } },
});

/** Makes a DaemonSet's pods unready, with this status for their container. */
export function setAgents({ objects }, name, container, { createdMsAgo = 6 * HOUR, on = undefined } = {}) {
  for (const { metadata, spec } of objects.all("pods")) {
    if (metadata.labels?.["k8s-app"] !== name || (on && spec.nodeName !== on)) continue;
    objects.edit("pods", `kube-system/${metadata.name}`, {
      metadata: { creationTimestamp: ago(createdMsAgo) },
      status: {
        conditions: [{ type: "Ready", status: "False" }],
        containerStatuses: [{ name, ready: false, ...container }],
      },
    });
  }
}

export function failingCilium(cluster, options = {}) {
  withoutNetwork(cluster);
  cluster.objects.put(daemonSet("cilium", { hostNetwork: true, containers: [{ name: "cilium" }] }));
  setAgents(cluster, "cilium", PULL_FAILS, options);
}

export function kubeVip({ objects }, container = {}) {
  const env = Object.entries({ cp_enable: "true", vip_arp: "true", address: "198.18.0.5" }).map(
    ([name, value]) => ({ name, value }),
  );
  const containers = [{ name: "kube-vip", image: "ghcr.io/kube-vip/kube-vip:v0.8.0", env, ...container }];
  objects.put(daemonSet("kube-vip-ds", { hostNetwork: true, containers }));
}

export const NO_CNI = ["--cni", "none"];

/** A Lease that was last renewed that long ago, and is not renewed again. */
export const lease =
  (namespace, name, silentMs) =>
  ({ objects }) =>
    objects.put({
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { namespace, name },
      spec: { holderIdentity: "n1", leaseDurationSeconds: 40, renewTime: ago(silentMs) },
    });
