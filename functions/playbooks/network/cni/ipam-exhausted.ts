import { z } from "zod";
import { calicoRef } from "../../../../shared/domain/facts/calico.ts";
import { nodeRef, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { events } from "../../../../shared/domain/facts/workloads.ts";
import { fault, healthy, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, definePlaybook } from "../../../../shared/domain/playbook.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { findCni } from "../overlay/records.ts";
import { kubectl } from "../restart.ts";
import { nameOf } from "../survey/survey.ts";
import { CALICO_FULL, calicoUsage, hostLocalOn, NO_ADDRESS } from "./ipam.ts";
import { forRefusals, quoted, type Refusal } from "./refusals.ts";

const Detail = z.object({ scope: z.enum(["node", "pool", "cluster"]), node: z.string() });
type Detail = z.infer<typeof Detail>;

function* inHostLocal(refusal: Refusal): Inquiry<Verdict<Detail>> {
  const node = nameOf(refusal.node);
  const state = yield* hostLocalOn(node);
  if (!state?.leases.length) return healthy(`${node} has handed out no addresses`);
  // The range is full, by the plugin's own word. One or two leases are always changing hands on a full node.
  const stale = state.unowned.filter(({ ageMs }) => ageMs > 60_000);
  if (stale.length > 0 || state.unowned.length > state.leases.length / 2)
    return healthy(`Not all addresses of ${node} are in use by pods`);
  const range = refusal.node.spec.podCIDR;
  return fault<Detail>("ipam-exhausted", {
    subject: nodeRef(refusal.node),
    summary: `All ${state.leases.length} pod addresses of ${node}${range ? ` (${range})` : ""} are in use`,
    evidence: [quoted(refusal), `The leases in ${state.folder} belong to pods that exist.`],
    detail: { scope: "node", node },
  });
}

function* inCalico(refusal: Refusal): Inquiry<Verdict<Detail>> {
  const { pools, capacity, used, orphans } = yield* calicoUsage();
  const [pool] = pools;
  if (!pool || used < capacity || orphans.length > 0) {
    const warnings =
      orphans.length > 0
        ? []
        : [
            "Calico has no address for this node, so a pool may be disabled, or its nodeSelector may leave the node out.",
          ];
    return healthy(
      `Pods that exist use ${used - orphans.length} of ${capacity} addresses in the enabled pools`,
      { warnings },
    );
  }
  return fault<Detail>("ipam-exhausted", {
    subject: calicoRef("IPPool", pool),
    summary: `All ${capacity} addresses of ${listOf(pools.map(({ spec }) => spec.cidr))} are in use`,
    evidence: [quoted(refusal), "Each belongs to a pod or a node that exists."],
    detail: { scope: "pool", node: nameOf(refusal.node) },
  });
}

/** Flannel and Canal give a node the range that the controller manager assigns, and cannot start without one. */
function* nodesWithoutRange({ cluster }: DiagnosisInput): Inquiry<Verdict<Detail>[]> {
  const waiting = (yield* readList(nodes())).filter(({ spec }) => !spec.podCIDR).map(nameOf);
  if (waiting.length === 0 || [undefined, "Calico"].includes((yield* findCni())?.name)) return [];
  const refused = yield* readList(events({ fieldSelector: "reason=CIDRNotAvailable" }));
  const about = waiting.filter((name) => refused.some(({ involvedObject }) => involvedObject.name === name));
  const [node] = about;
  if (!node) return [];
  const summary = `The cluster's pod range has no block left for ${listOf(about)}`;
  const evidence = [`${listOf(about)}: no spec.podCIDR, and the event CIDRNotAvailable.`];
  return [
    fault<Detail>("ipam-exhausted", {
      subject: { kind: "Cluster", name: cluster },
      summary,
      about,
      evidence,
      detail: { scope: "cluster", node },
    }),
  ];
}

const ADVICE = {
  node: (node: string) => [
    `Keep further pods off ${node}, and lower its kubelet's maxPods to what its range holds:`,
    kubectl("cordon", node),
    "A Node's range cannot grow. Nodes that join after --node-cidr-mask-size is lowered get a larger one.",
  ],
  pool: () => [
    "Add a pool with a range that nothing else uses, and with the ipipMode and vxlanMode of the present one:",
    `calicoctl create -f - <<< '{"apiVersion":"projectcalico.org/v3","kind":"IPPool","metadata":{"name":"pool-2"},"spec":{"cidr":"NEW_RANGE","natOutgoing":true,"vxlanMode":"MODE","ipipMode":"MODE"}}'`,
  ],
  cluster: () => [
    "Delete Nodes that are gone for good, or widen --cluster-cidr of the controller manager and Network in Flannel's net-conf.json.",
  ],
};

export const ipamExhausted = definePlaybook({
  name: "ipam-exhausted",
  title: "Every pod address is in use",
  layer: "cni",
  explains: ["symptom"],
  settings: z.strictObject({}),
  detail: Detail,
  *diagnose(scene) {
    const [unassigned, full] = yield* all([
      orElse(nodesWithoutRange(scene), () => []),
      forRefusals(scene, { cause: "ipam-exhausted", words: NO_ADDRESS }, (refusal) =>
        CALICO_FULL.test(refusal.message) ? inCalico(refusal) : inHostLocal(refusal),
      ),
    ]);
    return [...unassigned, ...full];
  },
  plan: ({ detail: { scope, node } }) => ({
    instructions: ADVICE[scope](node),
    permanentFix: "Plan a larger pod range (Kubespray: kube_pods_subnet and kube_network_node_prefix).",
  }),
});
