import { addressOf, isTalos, type Node } from "../../../shared/domain/facts/nodes.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import type { Distribution, NodeCommands } from "../lib/adapters.ts";

function commands(node: Node): NodeCommands {
  const talosctl = (words: string) =>
    `talosctl -n ${shellWord(addressOf(node) ?? node.metadata.name)} ${words}`;
  const log = (unit: string) => talosctl(`logs ${unit} --tail 50`);
  return {
    where: `For ${node.metadata.name}`,
    status: (unit) => `${talosctl(`service ${unit}`)}; ${log(unit)}`,
    log,
    // The API does not let every service be restarted.
    restart: (unit) => talosctl(unit === "kubelet" ? "service kubelet restart" : "reboot"),
    askRuntime: talosctl("containers -k"),
    stopContainers: () => `${talosctl("containers -k")}\n${talosctl("restart -k CONTAINER_ID")}`,
    list: (folder) => talosctl(`list ${shellWord(folder)}`),
    diskUsage: talosctl("usage -H -d 2 /var"),
    freeDisk: `${talosctl("image list")}\n${talosctl("image remove IMAGE")}`,
    showClock: talosctl("time"),
    stepClock: talosctl("reboot"),
  };
}

const inMachineConfig = (what: string) => [`With talosctl patch machineconfig, set ${what}.`];

export const talos: Distribution = {
  name: "Talos",
  matches: isTalos,
  units: () => ({ kubelet: "kubelet", runtime: "cri" }),
  noShell: true,
  cniConfigFolder: () => "/etc/cni/net.d",
  crictl: ["crictl"],
  commands,
  openPort: (port, protocol) =>
    inMachineConfig(`a NetworkRuleConfig that admits ${port}/${protocol}, if the ingress firewall is on`),
  fixes: {
    "clock-skew": inMachineConfig("machine.time.servers"),
    "ipam-exhausted": inMachineConfig("cluster.network.podSubnets"),
    "mtu-too-large": inMachineConfig("the mtu of the NIC"),
    "wrong-interface/Flannel": inMachineConfig("--iface under cluster.network.cni.flannel.extraArgs"),
  },
  onlyFixes: {
    "bridge-nf-off": inMachineConfig("the key to 1 under machine.sysctls"),
    "checksum-offload": inMachineConfig(
      "tx-checksum-ip-generic: false under features, in an EthernetConfig for the tunnel device",
    ),
    "conntrack-full": inMachineConfig(
      "kube-proxy's conntrack.maxPerCore, or else net.netfilter.nf_conntrack_max under machine.sysctls",
    ),
    "dns-loop": inMachineConfig("nameservers that are outside the cluster"),
    "ip-forward-off": inMachineConfig("the key to 1 under machine.sysctls"),
  },
};
