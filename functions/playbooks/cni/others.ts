import type { Cni } from "../lib/adapters.ts";

function named(name: string, agent: string, pluginTypes: string[], more: Partial<Cni> = {}): Cni {
  const inAlerts = new RegExp(`\\b${agent.replaceAll("-", " ")}\\b`);
  return { name, agent: new RegExp(`(^|-)${agent}($|-)`), pluginTypes, inAlerts, ...more };
}

/** CNIs that kubemend only recognises. They get the checks that work on any CNI. */
export const otherCnis: Cni[] = [
  named("Weave Net", "weave-net", ["weave-net"], { inAlerts: /\bweave\b/ }),
  named("kube-router", "kube-router", ["bridge"], { replacesKubeProxy: true }),
  named("Kube-OVN", "kube-ovn-cni", ["kube-ovn"]),
  named("OVN-Kubernetes", "ovnkube-node", [], { replacesKubeProxy: true }),
  named("Amazon VPC CNI", "aws-node", ["aws-cni"], { inAlerts: /\baws node\b(?! termination)/ }),
  named("kindnet", "kindnet", ["ptp", "bridge"], { inAlerts: /\bkindnet/ }),
  named("netd", "netd", ["ptp"]),
  named("NSX Container Plugin", "nsx-node-agent", []),
];

/** It writes the first CNI config, and leaves the pod's network to another CNI. */
export const multus = named("Multus", "multus", ["multus", "multus-shim"]);
