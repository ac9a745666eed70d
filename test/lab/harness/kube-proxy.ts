import { join } from "node:path";
import { agentDaemonSet, rolledOut } from "./daemon-set.ts";
import type { Lab } from "./lab.ts";
import { flags } from "./process.ts";
import { sandbox } from "./sandbox.ts";

/** The real kube-proxy, in iptables mode, as a DaemonSet. */
export async function installKubeProxy(lab: Lab) {
  const command = [
    "/usr/local/bin/kube-proxy",
    ...flags({
      kubeconfig: "/etc/kubeconfig",
      "proxy-mode": "iptables",
      "cluster-cidr": lab.podCidr,
      // Zero leaves the machine-wide conntrack settings alone.
      "conntrack-max-per-core": 0,
      "conntrack-tcp-timeout-established": 0,
      "conntrack-tcp-timeout-close-wait": 0,
      "oom-score-adj": 0,
    }),
  ];
  const hostPaths = {
    "/usr/local/bin/kube-proxy": join(sandbox.prefix, "bin/kube-proxy"),
    "/etc/kubeconfig": lab.labKubeconfig,
  };
  await lab.kube.apply(agentDaemonSet({ name: "kube-proxy", container: { command }, hostPaths }));
  await rolledOut(lab, "kube-proxy");
}
