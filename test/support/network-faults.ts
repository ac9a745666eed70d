// One cluster for each network cause. The differential test runs every playbook on them, and the look-alike
// tables change one thing at a time.
import { present } from "../../shared/domain/evidence.ts";
import {
  bgpSessions,
  cniConfigs,
  cniCredentials,
  hostLocalLeases,
  sandboxIds,
} from "../../shared/domain/facts/cni-state.ts";
import {
  checksumOffload,
  conntrackPressure,
  conntrackSources,
  deviceManager,
} from "../../shared/domain/facts/kernel.ts";
import { addressesWithoutRules, hostResolvers, proxyHealth } from "../../shared/domain/facts/services.ts";
import { logTail } from "../../shared/domain/facts/settings.ts";
import {
  addressClaimants,
  checksumErrors,
  largestPacket,
  tunnelBurst,
} from "../../shared/domain/facts/traffic.ts";
import { DAY } from "../../shared/domain/time.ts";
import { agent } from "../unit/calico/bench.ts";
import {
  agents,
  CACHE,
  crashing,
  cutOff,
  DNS_PODS,
  dnsService,
  drops,
  edits,
  has,
  listing,
  mix,
  pairCutOff,
  reads,
  refusesPods,
  service,
  sysctls,
  touches,
  tunnelOn,
  withDns,
  withServices,
} from "./network-scenes.ts";

const sha256 = "a".repeat(64);
export const config = (file: string, type: string) => ({ file, type, network: "pods", sha256 });
export const leases = (ageMs: number) =>
  [2, 3, 4].map((host) => ({ address: `10.128.2.${host}`, sandbox: `s${host}`, sha256, ageMs }));
export const session = (peer: string) => ({ name: "Mesh", peer, peerAs: "64512", state: "Connect" });

const fromConfig = (name: string) => ({
  name,
  valueFrom: { configMapKeyRef: { name: "calico-config", key: "veth_mtu" } },
});
const calicoConfig = {
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "calico-config", namespace: "kube-system" },
  data: { veth_mtu: "0" },
};

const COREFILE =
  "corp.example:53 {\n    forward . 10.0.0.53\n}\n.:53 {\n    errors\n    forward . /etc/resolv.conf {\n        max_concurrent 1000\n    }\n    loop\n}\n";

const noAddress = mix(
  refusesPods(
    "n2",
    'plugin type="calico" failed (add): failed to allocate for range 0: no IP addresses available in range set: 10.128.2.1-10.128.2.6',
  ),
  reads(cniConfigs, [config("10-calico.conflist", "calico")]),
  reads(hostLocalLeases, leases(DAY)),
);

const deviceDown = mix(cutOff("n2"), tunnelOn("n2", { flags: ["BROADCAST"] }));

export const bridged = mix(
  listing("n1", "link", (links) => [
    ...links,
    { ifname: "cni0", mtu: 1450, linkinfo: { info_kind: "bridge" } },
  ]),
  listing("n1", "route", (routes) => [...routes, { dst: "10.128.1.0/26", dev: "cni0" }]),
);

export const networkFaults = {
  "checksum-offload": mix(
    drops((check) => touches("n2")(check) && check.kind !== "icmp"),
    reads(checksumOffload, true),
    reads(checksumErrors, ({ node, side }) => (side === "pod" && node !== "n2" ? 12 : 0)),
  ),
  "mtu-too-large": mix(
    drops(({ bytes }) => bytes > 1350),
    reads(largestPacket, ({ side }) => (side === "pod" ? 1350 : 1400)),
    { arrange: agent({ env: [fromConfig("FELIX_VXLANMTU")] }) },
    has(calicoConfig),
  ),
  "tunnel-blocked": mix(cutOff("n2"), reads(tunnelBurst, { sent: 50, answered: 0, left: 50, arrived: 0 })),
  "wrong-interface": mix(
    cutOff("n2"),
    edits("nodes", "n2", {
      metadata: { annotations: { "projectcalico.org/IPv4Address": "192.168.56.2/24" } },
    }),
    { arrange: agent({ env: [{ name: "IP", value: "autodetect" }] }) },
  ),
  "tunnel-device-drift": deviceDown,
  "tunnel-peer-drift": mix(
    pairCutOff("n1", "n3"),
    listing("n1", "fdb", (entries) => entries.filter(({ dst }) => dst !== "198.18.0.13")),
  ),
  "bgp-down": mix(
    { cluster: { cni: "ipip" } },
    drops((check) => (touches("n1")(check) && touches("n2")(check)) || check.port === 179),
    listing("n1", "route", (routes) => routes.filter(({ dst }) => dst !== "10.128.2.0/26")),
    reads(bgpSessions, { established: 1, down: [session("198.18.0.12")] }),
  ),
  "network-manager-takeover": mix(
    deviceDown,
    reads(deviceManager, {
      manager: "NetworkManager",
      state: "disconnected",
      journal: ["device (vxlan.calico): state change"],
    }),
  ),
  "ip-forward-off": mix(
    cutOff("n2"),
    sysctls("n2", { "net/ipv4/ip_forward": 0, "net/ipv4/conf/vxlan.calico/forwarding": 0 }),
  ),
  "bridge-nf-off": mix(
    { cluster: { cni: "none" } },
    bridged,
    service("shop", "10.96.0.80", { n1: "10.128.1.20" }),
    sysctls("n1", { "net/bridge/bridge-nf-call-iptables": 0 }),
    drops(({ address }) => address === "10.96.0.80"),
  ),
  "conntrack-full": mix(
    sysctls("n2", { "net/netfilter/nf_conntrack_count": 131_070, "net/netfilter/nf_conntrack_max": 131_072 }),
    reads(conntrackPressure, (_, again) => ({ drops: again ? 940 : 900, availableBytes: 4e9 })),
    reads(conntrackSources, [{ address: "10.128.2.31", entries: 9000 }]),
  ),
  "duplicate-ip": {
    answers: [
      [
        addressClaimants,
        ({ address }) =>
          address === "198.18.0.12" ? present(["00:50:56:00:00:02", "00:50:56:ab:cd:ef"]) : undefined,
      ],
    ],
  },
  "duplicate-mac": mix(
    pairCutOff("n2", "n3"),
    listing("n3", "link", (links) =>
      links.map((link) => (link.ifname === "eth0" ? { ...link, address: "00:50:56:00:00:02" } : link)),
    ),
  ),
  "leftover-cni-config": mix(
    refusesPods(
      "n2",
      'plugin type="cilium-cni" failed (add): failed to find plugin "cilium-cni" in path [/opt/cni/bin]',
    ),
    reads(cniConfigs, [config("05-cilium.conflist", "cilium-cni"), config("10-calico.conflist", "calico")]),
  ),
  "cni-token-expired": mix(
    refusesPods(
      "n2",
      'plugin type="calico" failed (add): error getting ClusterInformation: connection is unauthorized: Unauthorized',
    ),
    reads(cniCredentials, { writtenAt: Date.now() - 2 * DAY, expiresAt: Date.now() - DAY }),
  ),
  "ipam-leaked": mix(noAddress, reads(sandboxIds, ["s2"])),
  "ipam-exhausted": mix(noAddress, reads(sandboxIds, ["s2", "s3", "s4"])),
  "kube-proxy-down": mix(
    withServices,
    agents("kube-proxy"),
    service("shop", "10.96.0.80", { n1: "10.128.1.20" }),
    reads(proxyHealth, ({ node }) => (node === "n2" ? "silent" : "healthy")),
    reads(addressesWithoutRules, ["10.96.0.80", "10.128.1.20"]),
  ),
  "coredns-down": mix(
    withDns,
    drops(({ kind, address }) => kind === "dns-udp" && address === DNS_PODS.n2),
  ),
  "nodelocaldns-down": mix(
    withDns,
    drops(({ from, address }) => from === "n3" && address === CACHE),
  ),
  "dns-loop": mix(
    withDns,
    dnsService({}),
    drops(({ kind }) => kind.startsWith("dns") && "refused"),
    crashing("kube-dns", "n1"),
    crashing("kube-dns", "n2"),
    has({
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata: { name: "coredns", namespace: "kube-system" },
      data: { Corefile: COREFILE },
    }),
    reads(logTail, [
      '[FATAL] plugin/loop: Loop (127.0.0.1:55953 -> :53) detected for zone ".", see https://coredns.io/plugins/loop',
    ]),
    reads(hostResolvers, { file: "/etc/resolv.conf", nameservers: ["127.0.0.53"] }),
    { settings: { "dns-loop": { upstreams: ["10.0.0.2", "10.0.0.3"] } } },
  ),
};
