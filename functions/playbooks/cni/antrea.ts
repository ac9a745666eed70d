import { podCidrsOf } from "../../../shared/domain/facts/nodes.ts";
import { given } from "../../../shared/domain/inquiry.ts";
import type { Cni } from "../lib/adapters.ts";
import { ownerOf } from "../lib/ownership.ts";
import { leftToPerson } from "../lib/setting-change.ts";

export const antrea: Cni = {
  name: "Antrea",
  agent: /(^|-)antrea-agent($|-)/,
  pluginTypes: ["antrea"],
  inAlerts: /antrea/,
  replacesKubeProxy: true,
  // Open vSwitch is no Linux bridge.
  bridged: false,
  chains: /^ANTREA-/,
  datapath: { name: "Open vSwitch", watch: (from, to) => [`antctl trace-packet -S ${from} -D ${to}`] },
  needsPodCidr: true,
  devices: ["antrea-*", "genev_sys_*", "vxlan_sys_*"],
  podRanges: (node) => given(podCidrsOf(node)),
  lowerMtu({ set }, mtu) {
    const place =
      (set && ownerOf(set.metadata))?.source ?? "antrea-agent.conf of the ConfigMap antrea-config";
    return given(leftToPerson(`Set defaultMTU: ${mtu} in ${place}, and restart Antrea's agents.`));
  },
  fixes: { "checksum-offload": ["Set disableTXChecksumOffload: true in Antrea's antrea-agent.conf."] },
};
