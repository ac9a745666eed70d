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
  fixes: {
    "bridge-nf-off": inMachineConfig("the key under machine.sysctls"),
    "clock-skew": inMachineConfig("machine.time.servers"),
    "conntrack-full": inMachineConfig("net.netfilter.nf_conntrack_max under machine.sysctls"),
    "ip-forward-off": inMachineConfig("the key under machine.sysctls"),
    "ipam-exhausted": inMachineConfig("cluster.network.podSubnets"),
    "wrong-interface/Flannel": inMachineConfig("--iface under cluster.network.cni.flannel.extraArgs"),
  },
};
