import type { Playbook } from "../../../shared/domain/playbook.ts";
import { cniTokenExpired } from "./cni/cni-token-expired.ts";
import { ipamExhausted } from "./cni/ipam-exhausted.ts";
import { ipamLeaked } from "./cni/ipam-leaked.ts";
import { leftoverCniConfig } from "./cni/leftover-cni-config.ts";
import { bridgeNfOff } from "./host/bridge-nf-off.ts";
import { conntrackFull } from "./host/conntrack-full.ts";
import { duplicateIp } from "./host/duplicate-ip.ts";
import { duplicateMac } from "./host/duplicate-mac.ts";
import { ipForwardOff } from "./host/ip-forward-off.ts";
import { bgpDown } from "./overlay/bgp-down.ts";
import { checksumOffload } from "./overlay/checksum-offload.ts";
import { tunnelDeviceDrift, tunnelPeerDrift } from "./overlay/drift.ts";
import { mtuTooLarge } from "./overlay/mtu-too-large.ts";
import { networkManagerTakeover } from "./overlay/network-manager-takeover.ts";
import { tunnelBlocked } from "./overlay/tunnel-blocked.ts";
import { wrongInterface } from "./overlay/wrong-interface.ts";
import { paths } from "./paths.ts";
import { corednsDown } from "./services/coredns-down.ts";
import { dnsLoop } from "./services/dns-loop.ts";
import { kubeProxyDown } from "./services/kube-proxy-down.ts";
import { nodelocaldnsDown } from "./services/nodelocaldns-down.ts";

export const networkPlaybooks: Playbook[] = [
  duplicateIp,
  duplicateMac,
  leftoverCniConfig,
  cniTokenExpired,
  ipamLeaked,
  ipamExhausted,
  ipForwardOff,
  bridgeNfOff,
  conntrackFull,
  wrongInterface,
  networkManagerTakeover,
  tunnelDeviceDrift,
  tunnelPeerDrift,
  bgpDown,
  tunnelBlocked,
  checksumOffload,
  mtuTooLarge,
  kubeProxyDown,
  dnsLoop,
  corednsDown,
  nodelocaldnsDown,
  paths,
];
