import { simulateCluster } from "../simulation/simulate.ts";
import type { Scenario, Stage } from "./scenario.ts";

/** An installer's second run has dropped `vxlanEnabled`, on a Calico that takes that as off. */
export function vxlanStage(name: string, config?: object): Stage {
  const cluster = simulateCluster({ name, config });
  cluster.setVxlanEnabled(null);
  return {
    clusters: [cluster],
    trigger: {
      alert: { alertname: "DnsCacheCannotReachUpstream", node: "n2" },
      summary: "nodelocaldns on n2 cannot reach CoreDNS",
    },
    isBroken: () => !cluster.network.podTrafficFlows(),
  };
}

export const calicoScenarios: Scenario[] = [
  {
    playbook: "calico-vxlan",
    story: "After a second Kubespray run every node is Ready, yet DNS times out.",
    setUp: () => vxlanStage("demo-vxlan"),
    ends: "repaired",
  },
  {
    playbook: "calico-ipip",
    story:
      "A Rook/Ceph install times out, and all is well whenever someone looks. (The quiet period of the proof is cut from 11 minutes to a second.)",
    settings: { idle: "1s" },
    setUp() {
      const cluster = simulateCluster({ name: "demo-ipip", cni: "ipip" });
      cluster.network.filter = { guards: ["n2"], holdsMs: 800 };
      const waiting = { name: "mgr", restartCount: 6, state: { waiting: { reason: "CrashLoopBackOff" } } };
      cluster.objects.put({
        apiVersion: "v1",
        kind: "Pod",
        metadata: { namespace: "rook-ceph", name: "rook-ceph-mgr-a" },
        spec: { nodeName: "n2" },
        status: { phase: "Running", containerStatuses: [waiting] },
      });
      return {
        clusters: [cluster],
        trigger: {
          alert: { alertname: "CalicoIpipTunnelGetsNoReplies", node: "n1" },
          summary: "n1 sends into tunl0, and nothing comes back",
        },
        isBroken: () => !cluster.network.podTrafficFlows(),
      };
    },
    ends: "mitigated",
  },
];
