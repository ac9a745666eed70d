import { heartbeats, KUBELET_SILENCE_MS, NODE_LEASES } from "../../../../shared/domain/facts/leases.ts";
import { type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { healthy, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, forEach } from "../../../../shared/domain/playbook.ts";
import { formatDuration } from "../../../../shared/domain/time.ts";
import { isUnknown, pickSuspects } from "../nodes.ts";

export interface NodeHealth {
  name: string;
  node: Node;
  /** What shows that its kubelet has gone quiet, as a sentence. */
  silence: string | undefined;
  /** Since it last renewed its Lease. */
  silentMs?: number;
}

export const kubeletLeases = () => readList(heartbeats({ namespace: NODE_LEASES }));

function silenceOf(node: Node, silentMs: number | null | undefined): string | undefined {
  const { name } = node.metadata;
  if (silentMs && silentMs > KUBELET_SILENCE_MS) {
    return `The kubelet on ${name} last renewed its Lease ${formatDuration(silentMs)} ago.`;
  }
  return isUnknown(node) ? `Ready is Unknown on ${name}: its kubelet has stopped posting status.` : undefined;
}

/** A Lease shows a dead kubelet sooner than its Node does. Without the right to read Leases, the Node decides. */
export function* nodeHealth(): Inquiry<NodeHealth[]> {
  const [found, leases] = yield* all([need(nodes()), orElse(kubeletLeases(), () => [])]);
  const silentMs = new Map(leases.map((lease) => [lease.name, lease.silentMs]));
  return found.map((node) => {
    const { name } = node.metadata;
    return {
      name,
      node,
      silence: silenceOf(node, silentMs.get(name)),
      silentMs: silentMs.get(name) ?? undefined,
    };
  });
}

interface Examination<Detail> {
  hasSymptom(health: NodeHealth): boolean;
  /** The summary for nodes without the symptom. */
  otherwise: string;
  examine(health: NodeHealth): Inquiry<Verdict<Detail>>;
}

/** Examines a few of the nodes that have a symptom, and leaves the others alone. */
export function* examineUnhealthy<Detail>(
  input: DiagnosisInput,
  { hasSymptom, otherwise, examine }: Examination<Detail>,
): Inquiry<Verdict<Detail>[]> {
  const unhealthy = new Map((yield* nodeHealth()).filter(hasSymptom).map((health) => [health.name, health]));
  if (unhealthy.size === 0) return [healthy(otherwise)];

  const chosen = pickSuspects(input, [...unhealthy.keys()]).flatMap((name) => unhealthy.get(name) ?? []);
  const verdicts = yield* all(chosen.map((health) => forEach([health.name], () => examine(health))));
  const well = input.nodes.filter((name) => !unhealthy.has(name));
  return [...verdicts.flat(), ...(well.length > 0 ? [healthy(otherwise, { about: well })] : [])];
}
