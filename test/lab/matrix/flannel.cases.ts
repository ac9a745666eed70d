import { startKubeadmLab } from "../harness/kubeadm.ts";
import { startPod } from "../harness/pods.ts";
import { until } from "../harness/process.ts";
import { arrangeClusterDns, dnsOptions } from "../network/cluster-dns.ts";
import { fullRange, leakedLeases, leftoverWithoutPlugin } from "../network/cni-faults.ts";
import { both, harmless, named } from "../network/fault.ts";
import { forwardPolicy } from "../network/firewall-faults.ts";
import { bridgeNfOff, clonedTunnelMac, forwardingOff, fullConntrack } from "../network/host-faults.ts";
import {
  blockedEverywhere,
  brokenOffload,
  deviceDrift,
  narrowPath,
  peerDrift,
  strayNic,
  takeover,
} from "../network/overlay-faults.ts";
import {
  createService,
  hungCache,
  hungCoreDns,
  hungKubeProxy,
  namesResolve,
  noCoreDns,
  resolverLoop,
  staleUdpEntry,
  wrongClusterDns,
} from "../network/service-faults.ts";
import { networkConfig, restoreTemplate, startWorkloads } from "../network/world.ts";
import { flannelTunnel, installFlannel } from "../stand-ins/flannel.ts";
import { defineArea } from "./case.ts";

async function start() {
  const lab = await startKubeadmLab(dnsOptions);
  const flannel = await installFlannel(lab);
  const workloads = await startWorkloads(lab);
  const [dns, neighbour, localService] = await Promise.all([
    arrangeClusterDns(lab),
    startPod(lab, "n1", { name: "neighbour", labels: { app: "neighbour" } }),
    createService(lab, "local", { app: "echo", node: "n1" }),
  ]);
  async function detectAddress(node: string, address: string | undefined) {
    flannel.detected.address.set(node, address);
    await restoreTemplate(lab, "kube-flannel-ds", "FLANNELD_IFACE");
    await flannel.resync();
  }
  const world = { lab, flannel, dns, neighbour, localService, ...workloads };
  await until("names to resolve", () => namesResolve(world));
  return { ...world, tunnel: flannelTunnel, resync: flannel.resync, detectAddress };
}

/** Flannel on a kubeadm cluster, with DNS as Kubespray sets it up. */
export default defineArea({
  start,
  config: ({ lab }) => networkConfig({ "dns-loop": { upstreams: [lab.address] } }),
  cases: named({
    healthy: { causes: [] },
    "bridge-nf is off where no endpoint runs": harmless(bridgeNfOff("n3")),
    "checksum offload on one node": brokenOffload("n3"),
    "narrow path": narrowPath(1400),
    "port blocked": blockedEverywhere,
    "stray NIC": strayNic("n3"),
    "device deleted": deviceDrift("n1", "deleted"),
    "FDB entry deleted": peerDrift("n3", "n1", "fdb"),
    "NetworkManager flushes the device": takeover("n3"),
    "forwarding off": forwardingOff("n2"),
    "bridge-nf off": bridgeNfOff("n1"),
    "conntrack table full": fullConntrack("n3"),
    "cloned tunnel MAC": clonedTunnelMac("n2", "n3"),
    "config of a missing plugin": leftoverWithoutPlugin("n3"),
    "leaked leases": leakedLeases("n3", "cbr0"),
    "full range": fullRange("n3"),
    "kube-proxy hung": hungKubeProxy("n3"),
    "one CoreDNS pod hung": hungCoreDns("n2"),
    "both CoreDNS pods hung": hungCoreDns("n1", "n2"),
    "CoreDNS scaled to zero": noCoreDns,
    "DNS cache hung": hungCache("n2"),
    "DNS loop": resolverLoop,
    "Docker's FORWARD policy": forwardPolicy("n1", "n2", "n3"),
    "stale UDP entry": staleUdpEntry("n3"),
    "clusterDNS misses the cache": wrongClusterDns("n3"),
    "kube-proxy and DNS cache hung": both(hungKubeProxy("n3"), hungCache("n2")),
    "route deleted and CoreDNS hung": both(peerDrift("n3", "n2", "route"), hungCoreDns("n1")),
  }),
});
