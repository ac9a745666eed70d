import type { Cni } from "../lib/adapters.ts";

function named(name: string, agent: string, pluginTypes: string[], more: Partial<Cni> = {}): Cni {
  const inAlerts = new RegExp(`\\b${agent.replaceAll("-", " ")}\\b`);
  return { name, agent: new RegExp(`(^|-)${agent}($|-)`), pluginTypes, inAlerts, ...more };
}

const OPEN_VSWITCH: Cni["datapath"] = {
  name: "Open vSwitch",
  watch: (from) => [`ovs-appctl dpctl/dump-flows | grep -F ${from}`],
};

/** CNIs that kubemend only recognises. They get the checks that work on any CNI. */
export const otherCnis: Cni[] = [
  named("Weave Net", "weave-net", ["weave-net"], { inAlerts: /\bweave\b/, chains: /^WEAVE/ }),
  named("kube-router", "kube-router", ["bridge"], {
    replacesKubeProxy: true,
    chains: /^KUBE-(ROUTER|POD-FW|NWPLCY)/,
  }),
  named("Kube-OVN", "kube-ovn-cni", ["kube-ovn"], { datapath: OPEN_VSWITCH }),
  named("OVN-Kubernetes", "ovnkube-node", [], { datapath: OPEN_VSWITCH, replacesKubeProxy: true }),
  named("Amazon VPC CNI", "aws-node", ["aws-cni"], { inAlerts: /\baws node\b(?! termination)/ }),
  named("kindnet", "kindnet", ["ptp", "bridge"], { inAlerts: /\bkindnet/ }),
  named("netd", "netd", ["ptp"]),
  named("NSX Container Plugin", "nsx-node-agent", [], { datapath: OPEN_VSWITCH }),
];

/** It writes the first CNI config, and leaves the pod's network to another CNI. */
export const multus = named("Multus", "multus", ["multus", "multus-shim"]);
