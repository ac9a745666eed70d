import type { Fault } from "../../../shared/domain/finding.ts";
import type { Proposal } from "../../../shared/domain/plan.ts";
import { definePlaybook, layersAbove } from "../../../shared/domain/playbook.ts";
import { Detail, Settings } from "./detail.ts";
import { diagnose } from "./diagnose.ts";

const CHOOSE_ONE = {
  rke2: "Install the CNI in the same pipeline as the cluster. Or set cni: canal (or calico, cilium, flannel) in /etc/rancher/rke2/config.yaml on every server, before its first start.",
  k3s: "Install the CNI in the same pipeline as the cluster. Or drop flannel-backend: none from every server, before its first start.",
  other:
    "Install a CNI in the same pipeline as the cluster, and gate what follows on: kubemend wait --for network",
};

/** Which CNI a cluster runs is its owner's choice, so there are never any steps. */
function advise({ cause, detail: { distribution, job, node } }: Fault<Detail>): Proposal {
  if (node) {
    return {
      instructions: [`See what the kubelet reports:\n  kubectl describe node ${node}`],
      permanentFix: "Mend what the kubelet names. Installing the CNI will not make this node well.",
    };
  }
  if (cause === "bundled-cni-missing") {
    const look = job ? `kubectl -n kube-system logs job/${job}` : "journalctl -u k3s | grep -i flannel";
    return {
      instructions: [`See why it is not installed:\n  ${look}`],
      permanentFix:
        "Mend what the log names, such as a registry that cannot be reached or a wrong HelmChartConfig.",
    };
  }
  return {
    instructions: [
      "Install a CNI, such as Calico, Cilium or Flannel. The nodes then turn Ready by themselves.",
    ],
    permanentFix: CHOOSE_ONE[distribution ?? "other"],
  };
}

export const cniAbsent = definePlaybook({
  name: "cni-absent",
  title: "Nodes are NotReady because no CNI is installed, by design or not",
  layer: "cni",
  explains: ["cni", ...layersAbove("cni")],
  settings: Settings,
  detail: Detail,
  diagnose,
  plan: advise,
});
