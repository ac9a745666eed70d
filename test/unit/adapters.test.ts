import { expect, test } from "vitest";
import { namesNetworkComponent } from "../../functions/ingest/network-alerts.ts";
import { CNIS, findCni } from "../../functions/playbooks/cni/index.ts";
import { cniRolloutStandDown } from "../../functions/playbooks/stand-downs/cni-rollout.ts";
import { tryInquiry } from "../../functions/worker/diagnosis/try-playbook.ts";
import { present } from "../../shared/domain/evidence.ts";
import { nodes } from "../../shared/domain/facts/nodes.ts";
import { daemonSets } from "../../shared/domain/facts/workloads.ts";

/** Each CNI's DaemonSet, and its containers where they matter. */
const AGENTS = {
  Calico: ["calico-node"],
  Canal: ["rke2-canal", "calico-node", "kube-flannel"],
  Flannel: ["kube-flannel-ds", "kube-flannel"],
  Cilium: ["cilium"],
  Antrea: ["antrea-agent"],
  "Weave Net": ["weave-net"],
  "kube-router": ["kube-router"],
  "Kube-OVN": ["kube-ovn-cni"],
  "OVN-Kubernetes": ["ovnkube-node"],
  "Amazon VPC CNI": ["aws-node"],
  kindnet: ["kindnet"],
  netd: ["netd"],
  "NSX Container Plugin": ["nsx-node-agent"],
};

function rollingOut(name, ...containers) {
  const set = {
    metadata: { name, namespace: "kube-system", uid: name, generation: 2 },
    spec: { template: { spec: { containers: containers.map((container) => ({ name: container })) } } },
    status: { observedGeneration: 1, desiredNumberScheduled: 3 },
  };
  return [
    [daemonSets, present([set])],
    [nodes, present([])],
  ];
}
const heldBack = (answers) =>
  tryInquiry(cniRolloutStandDown.check({ done: [], scene: { now: 0 } }), answers).result;

test.each(CNIS.map(({ name }) => name))(
  "%s is recognised, in alerts too, and its rollout holds repairs back",
  (name) => {
    expect(AGENTS, "Add this CNI's DaemonSet to the table").toHaveProperty([name]);
    const answers = rollingOut(...AGENTS[name]);
    expect(tryInquiry(findCni(), answers).result?.name).toBe(name);
    expect(heldBack(answers)).toContain("is rolling out");
    expect(namesNetworkComponent({ daemonset: AGENTS[name][0] })).toBe(true);
  },
);

test.each(["cilium-envoy", "kube-multus-ds", "calico-node-windows", "fluent-bit"])("%s is no CNI", (name) => {
  expect(tryInquiry(findCni(), rollingOut(name)).result).toBeUndefined();
  expect(heldBack(rollingOut(name))).toBeUndefined();
});
