import { podCidrsOf } from "../../../shared/domain/facts/nodes.ts";
import { configMapKey } from "../../../shared/domain/facts/settings.ts";
import { given, need } from "../../../shared/domain/inquiry.ts";
import type { Cni } from "../lib/adapters.ts";
import { ownerOf } from "../lib/ownership.ts";
import { configMapRef, leftToPerson } from "../lib/setting-change.ts";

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
  *unmasqueraded({ set }) {
    const at = { namespace: set?.metadata.namespace ?? "", name: "antrea-config", key: "antrea-agent.conf" };
    const { metadata, value = "" } = yield* need(configMapKey(at));
    if (!/^noSNAT:\s*true\b/m.test(value)) return undefined;
    const place = ownerOf(metadata)?.source ?? `${at.key} of the ConfigMap ${at.name}`;
    return {
      subject: configMapRef(metadata),
      setting: `${at.key} has noSNAT: true`,
      fix: [`Set noSNAT: false in ${place}, and restart Antrea's agents.`],
    };
  },
  fixes: { "checksum-offload": ["Set disableTXChecksumOffload: true in Antrea's antrea-agent.conf."] },
};
