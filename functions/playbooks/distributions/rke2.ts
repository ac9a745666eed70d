import { type Advice, code } from "../../../shared/domain/advice.ts";
import { isControlPlane, type Node } from "../../../shared/domain/facts/nodes.ts";
import type { DaemonSet } from "../../../shared/domain/facts/workloads.ts";
import { type Fix, fixIn } from "../../../shared/domain/fix.ts";
import type { Distribution, Server } from "../lib/adapters.ts";
import { kubectl } from "../lib/kubectl.ts";
import { supervisorLayout } from "./control-planes.ts";
import { commaSeparated, runs, serverFlags, supervisorFixes } from "./rancher.ts";
import { withSystemd } from "./systemd.ts";

const configFile = "/etc/rancher/rke2/config.yaml";

function serverOn(node: Node): Server | undefined {
  const flags = serverFlags("rke2", node);
  if (!flags) return undefined;
  const given = flags.valuesOf("--cni");
  const names = given.length > 0 ? given : commaSeparated(flags.env.RKE2_CNI ?? "");
  const cni = names.find((name) => name !== "multus") ?? "canal";
  if (flags.valuesOf("--disable").includes(`rke2-${cni}`))
    return { ...flags.server, cni: "none", setting: `disable: rke2-${cni}` };
  return { ...flags.server, cni, setting: `${given.length > 0 ? "cni: " : "RKE2_CNI="}${names.join(",")}` };
}

// Never the data folder that the Node records: whoever may annotate a Node could then choose what runs as root.
const DATA = "/var/lib/rancher/rke2";
const crictl = [`${DATA}/bin/crictl`, "--config", `${DATA}/agent/etc/crictl.yaml`];

function setValues({ metadata }: DaemonSet, values: string[]): Advice | undefined {
  const chart = metadata.annotations["meta.helm.sh/release-name"] ?? metadata.name;
  if (!/^rke2-[a-z]+$/.test(chart)) return undefined;
  return [
    "Apply this HelmChartConfig, or add its values to the one that you have:",
    code(
      "apiVersion: helm.cattle.io/v1",
      "kind: HelmChartConfig",
      `metadata: { name: ${chart}, namespace: kube-system }`,
      "spec:",
      "  valuesContent: |-",
      ...values.map((line) => `    ${line}`),
    ),
  ];
}

function enablingFix(setting: string): Fix[] {
  const from = /^cni: (.*)/.exec(setting)?.[1] ?? "";
  const names = commaSeparated(from).map((name) => (name === "none" ? "canal" : name));
  const value = names.length > 1 ? names : names[0];
  return value
    ? fixIn({ kind: "config-file", distribution: "rke2", file: configFile }, { path: ["cni"], from, value })
    : [];
}

export const rke2: Distribution = {
  name: "rke2",
  matches: (node) => runs("rke2", node),
  units: (node) => ({ kubelet: isControlPlane(node) ? "rke2-server" : "rke2-agent" }),
  onHost: { folder: DATA, units: ["rke2-agent", "rke2-server"] },
  supervised: true,
  cniConfigFolder: () => "/etc/cni/net.d",
  ...withSystemd(crictl),
  controlPlane: supervisorLayout("rke2", "rke2-server", `${DATA}/agent/pod-manifests`),
  bundledCni: {
    serverOn,
    job: (cni) => `helm-install-rke2-${cni}`,
    logCommand: (job) => kubectl("-n", "kube-system", "logs", `job/${job}`),
    configFile,
    setValues,
    enablingFix,
    enable: `set cni: canal (or calico, cilium, flannel) in ${configFile} on every server, before its first start`,
  },
  cautions: { "network-manager-takeover": "On RKE2, reboot the node afterwards." },
  onlyFixes: supervisorFixes(configFile),
  fixes: {
    "kube-vip-down": [
      "The server's kubeconfig is /etc/rancher/rke2/rke2.yaml. lablabs/ansible-role-rke2 mounts it from 1.32.0.",
    ],
    "tunnel-blocked": ["RKE2 asks for firewalld to be off."],
    "wrong-interface/Canal": ["Set flannel.iface in the HelmChartConfig kube-system/rke2-canal."],
  },
};
