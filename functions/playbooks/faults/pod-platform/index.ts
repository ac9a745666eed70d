import { z } from "zod";
import { nodeRef, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, unsureFor } from "../../../../shared/domain/playbook.ts";
import { isAlert } from "../../../../shared/domain/signal.ts";
import {
  isStockWorkloadAlert,
  isSystemNamespace,
  type Workload,
  workloadOf,
} from "../../../../shared/domain/workload.ts";
import { withError } from "../../lib/errors/conclusion.ts";
import { defineFault } from "../define-fault.ts";
import { acquittal, type Blame, judgeWorkload } from "./judge.ts";

const MOST_WORKLOADS = 10;
const Detail = z.object({ cure: z.string().optional() });

const FOLLOWS: Record<Blame["follows"], { cause: string; title: string; cure: string }> = {
  node: {
    cause: "pod-follows-node",
    title: "A workload fails because of its node",
    cure: "Cordon the node and delete the pod, so that it starts elsewhere. kubemend diagnose --node then looks for what is wrong there.",
  },
  network: {
    cause: "pod-follows-network",
    title: "A workload fails because of the network",
    cure: "Read the log of the CNI's agent on its node. kubemend trace follows one of the pod's flows.",
  },
  dns: {
    cause: "pod-follows-dns",
    title: "A workload fails because names do not resolve",
    cure: "An image is pulled with the node's own resolver, and a running pod asks the cluster's. Check that one.",
  },
  volume: {
    cause: "pod-follows-volume",
    title: "A workload waits for a volume",
    cure: "Read the events of its claim, and the log of the storage driver's controller and of its pod on the node.",
  },
  cluster: {
    cause: "pod-follows-cluster",
    title: "A pod is not scheduled, or is itself a failing part of the cluster",
    cure: "Run kubemend diagnose, which checks the scheduler and the cluster's own pods.",
  },
};

type Hint = DiagnosisInput["signals"][number];

/** Other playbooks know the cluster's own pods better, so those are judged only when a person asks. */
function workloadIn(signal: Hint): Workload | undefined {
  const { namespace = "", pod = "", node } = signal.labels;
  if (!isAlert(signal)) return signal.source === "cli" ? { kind: "Pod", namespace, name: pod } : undefined;
  const aboutNode = !isStockWorkloadAlert(signal.name) && (node || pod.includes("exporter"));
  return aboutNode || isSystemNamespace(namespace) ? undefined : workloadOf(signal);
}

function* examine(
  workload: Workload,
  { now, cluster }: DiagnosisInput,
): Inquiry<Verdict<z.infer<typeof Detail>>> {
  const judgement = yield* judgeWorkload(workload, now);
  const { pod, state, blame } = judgement;
  if (!blame || !pod) return healthy(acquittal(judgement));
  const node = (yield* readList(nodes())).find(({ metadata }) => metadata.name === blame.node);
  const ofWorkload = blame.follows === "volume" ? workload : { kind: "Cluster", name: cluster };
  const found = fault(FOLLOWS[blame.follows].cause, {
    subject: node && blame.follows !== "volume" ? nodeRef(node) : ofWorkload,
    ...(node && { about: [node.metadata.name] }),
    summary: `Pod ${workload.namespace}/${pod.metadata.name} fails because of the platform: ${blame.why}`,
    evidence: [`${state}.`],
    detail: { cure: blame.cure },
  });
  return withError(found, blame.error);
}

export const podPlatform = defineFault({
  name: "pod-platform",
  title: "A workload's failures follow a node, the network, DNS or a volume",
  page: "workloads",
  looksAt: (signal) => isStockWorkloadAlert(signal.name) && workloadIn(signal) !== undefined,
  causes: Object.fromEntries(
    Object.values(FOLLOWS).map(({ cause, title }) => [cause, { title, risk: "escalate" }]),
  ),
  layer: "symptom",
  detail: Detail,
  *diagnose(input) {
    const named = input.signals.flatMap((signal) => workloadIn(signal) ?? []);
    const workloads = [...new Map(named.map((one) => [JSON.stringify(one), one])).values()];
    if (workloads.length === 0) return skipped("No alert names a pod or a workload");
    return yield* all(
      workloads.slice(0, MOST_WORKLOADS).map((one) => orElse(examine(one, input), unsureFor)),
    );
  },
  plan: ({ cause, detail }) => ({
    instructions: detail.cure
      ? [detail.cure]
      : Object.values(FOLLOWS).flatMap((one) => (one.cause === cause ? one.cure : [])),
    permanentFix: ["Mend the part of the platform that is named."],
  }),
});
