import { isControlPlane, type Node } from "../../../shared/domain/facts/nodes.ts";
import { fixIn } from "../../../shared/domain/fix.ts";
import type { Distribution, Server } from "../lib/adapters.ts";
import { supervisorLayout } from "./control-planes.ts";
import { dataFolder, runs, serverFlags, supervisorFixes } from "./rancher.ts";
import { withSystemd } from "./systemd.ts";

const configFile = "/etc/rancher/k3s/config.yaml";

function serverOn(node: Node): Server | undefined {
  const flags = serverFlags("k3s", node);
  const cni = flags?.valuesOf("--flannel-backend").at(-1) === "none" ? "none" : "flannel";
  return flags && { ...flags.server, cni, setting: "--flannel-backend=none" };
}

export const k3s: Distribution = {
  name: "k3s",
  matches: (node) => runs("k3s", node),
  units: (node) => ({ kubelet: isControlPlane(node) ? "k3s" : "k3s-agent" }),
  onHost: { folder: "/var/lib/rancher/k3s", units: ["k3s-agent", "k3s"] },
  supervised: true,
  embeds: ["Flannel", "kube-proxy"],
  // Without its own Flannel, k3s leaves containerd's folder as it is.
  cniConfigFolder: (node, cluster) =>
    cluster.some((one) => serverOn(one)?.cni === "none")
      ? "/etc/cni/net.d"
      : `${dataFolder("k3s", node)}/agent/etc/cni/net.d`,
  ...withSystemd(["k3s", "crictl"]),
  controlPlane: supervisorLayout("k3s", "k3s"),
  bundledCni: {
    serverOn,
    logCommand: () => "journalctl -u k3s | grep -i flannel",
    configFile,
    enable: "drop flannel-backend: none from every server, before its first start",
    enablingFix: () =>
      fixIn(
        { kind: "config-file", distribution: "k3s", file: configFile },
        { path: ["flannel-backend"], from: "none", value: "vxlan" },
      ),
  },
  onlyFixes: supervisorFixes(configFile),
  fixes: {
    "kube-vip-down": ["The server's kubeconfig is /etc/rancher/k3s/k3s.yaml."],
    "wrong-interface/Flannel": [
      "For k3s's own Flannel, keep flannel-iface in /etc/rancher/k3s/config.yaml on each node.",
    ],
  },
};
