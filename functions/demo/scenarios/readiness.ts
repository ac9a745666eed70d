import { putHostFiles, startedWith, strandCalicoNode } from "../simulation/install.ts";
import { simulateCluster } from "../simulation/simulate.ts";
import type { Scenario } from "./scenario.ts";

const notReady = { alert: { alertname: "KubeNodeNotReady", node: "n2" }, summary: "n2 is not ready" };

export const readinessScenarios: Scenario[] = [
  {
    playbook: "calico-install",
    story:
      'An installer was killed midway, and Calico\'s RBAC came only after calico-node had given up. Every node is NotReady with "cni plugin not initialized".',
    setUp() {
      const cluster = simulateCluster({ name: "half-installed" });
      strandCalicoNode(cluster);
      putHostFiles(cluster, ["/usr/local/bin/calicoctl.sh"]);
      return { clusters: [cluster], trigger: notReady, isBroken: () => !cluster.network.podTrafficFlows() };
    },
    ends: "repaired",
  },
  {
    playbook: "cni-absent",
    story:
      "A new RKE2 cluster shows the very same message. But its servers run with cni: none, and its owner is about to install Cilium.",
    setUp() {
      const cluster = simulateCluster({ name: "bring-your-own-cni", cni: "none" });
      startedWith(cluster, ["--cni", "none"]);
      return { clusters: [cluster], trigger: notReady, isBroken: () => !cluster.network.podTrafficFlows() };
    },
    ends: "no-action",
  },
];
