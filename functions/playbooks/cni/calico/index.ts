import { calicoNodeSet, ipPools, isIpv4Pool, usesVxlan } from "../../../../shared/domain/facts/calico.ts";
import { podCidrsOf } from "../../../../shared/domain/facts/nodes.ts";
import { given, type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import type { Cni } from "../../lib/adapters.ts";
import { leftToPerson } from "../../lib/setting-change.ts";
import { OFFLOAD_BROKEN, offloadSetting } from "./declarations.ts";
import { calicoIpam, isOutsideOwnBlocks } from "./ipam.ts";
import { poolWithoutNat } from "./nat-outgoing.ts";
import { detectNodeAddress, lowerCalicoMtu } from "./settings.ts";
import { calicoPublishedAddress, calicoTunnels } from "./tunnels.ts";

export const RENEW_TOKEN = [
  "Calico v3.23.2 renews it and v3.23.0 does not. Do not set CALICO_MANAGE_CNI to false.",
];

function* poolRanges(): Inquiry<string[]> {
  return (yield* readList(ipPools())).map(({ spec }) => spec.cidr);
}

export const calico: Cni = {
  name: "Calico",
  agent: /(^|-)calico-node($|-)/,
  pluginTypes: ["calico"],
  inAlerts: /calico|tigera|typha|\bfelix/,
  find(sets) {
    const set = calicoNodeSet(sets);
    return set && { set };
  },
  chains: /^cali(-|co$)/,
  datapath: { name: "eBPF", programs: /\bcali/, watch: () => ["calico-node -bpf counters dump"] },
  bridged: false,
  devices: ["cali*", "tunl*", "vxlan.calico", "vxlan-v6.calico"],
  *podRanges(node) {
    return [...(yield* poolRanges()), ...podCidrsOf(node)];
  },
  isAstray: isOutsideOwnBlocks,
  clusterRanges: poolRanges,
  publishedAddress: calicoPublishedAddress,
  publishNodeAddress: ({ set }, wrong) => (set ? detectNodeAddress(set, wrong) : given(leftToPerson())),
  lowerMtu: ({ set }, mtu) => (set ? lowerCalicoMtu(set, mtu) : given(leftToPerson())),
  unmasqueraded: poolWithoutNat,
  offloadSetting,
  tunnels: calicoTunnels,
  tokenFile: "calico-kubeconfig",
  bgp: {
    *whyUnused() {
      return (yield* readList(ipPools())).filter(isIpv4Pool).every(usesVxlan)
        ? "VXLAN pools need no BGP"
        : undefined;
    },
    folder: "/var/run/calico",
    showPeers: "calicoctl get bgpconfiguration,bgppeer -o yaml",
    showStatus: "calicoctl node status",
  },
  ipam: calicoIpam,
  fixes: {
    "checksum-offload": [`Set featureDetectOverride: "${OFFLOAD_BROKEN}" in the FelixConfiguration.`],
    "cni-token-expired": RENEW_TOKEN,
  },
};
