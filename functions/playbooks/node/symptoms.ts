import { heartbeats, KUBELET_SILENCE_MS, NODE_LEASES } from "../../../shared/domain/facts/leases.ts";
import { conditionOf, type Node, nodes } from "../../../shared/domain/facts/nodes.ts";
import { healthy, type Verdict } from "../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, forEach } from "../../../shared/domain/playbook.ts";
import { formatDuration } from "../../../shared/domain/time.ts";

/** Nodes with a symptom that are examined although the scene's sample leaves them out. */
const MOST_UNSAMPLED = 3;

export interface Patient {
  name: string;
  node: Node;
  /** What shows that its kubelet has gone quiet, as a sentence. */
  silence: string | undefined;
}

export const readyMessage = (node: Node) => conditionOf(node, "Ready")?.message ?? "";

export const isUnknown = (node: Node) => conditionOf(node, "Ready")?.status === "Unknown";

export const kubeletLeases = () => readList(heartbeats({ namespace: NODE_LEASES }));

function silenceOf(node: Node, silentMs: number | null | undefined): string | undefined {
  const { name } = node.metadata;
  if (silentMs && silentMs > KUBELET_SILENCE_MS) {
    return `The kubelet on ${name} last renewed its Lease ${formatDuration(silentMs)} ago.`;
  }
  return isUnknown(node) ? `Ready is Unknown on ${name}: its kubelet has stopped posting status.` : undefined;
}

/** A Lease shows a dead kubelet sooner than its Node does. Without the right to read Leases, the Node decides. */
export function* patients(): Inquiry<Patient[]> {
  const [found, leases] = yield* all([need(nodes()), orElse(kubeletLeases(), () => [])]);
  const silentMs = new Map(leases.map((lease) => [lease.name, lease.silentMs]));
  return found.map((node) => {
    const { name } = node.metadata;
    return { name, node, silence: silenceOf(node, silentMs.get(name)) };
  });
}

interface Examination<Detail> {
  hasSymptom(patient: Patient): boolean;
  /** The summary for nodes without the symptom. */
  otherwise: string;
  examine(patient: Patient): Inquiry<Verdict<Detail>>;
}

/** Examines a few of the nodes that have a symptom, and leaves the others alone. */
export function* examineSick<Detail>(
  scene: DiagnosisInput,
  { hasSymptom, otherwise, examine }: Examination<Detail>,
): Inquiry<Verdict<Detail>[]> {
  const sick = new Map((yield* patients()).filter(hasSymptom).map((patient) => [patient.name, patient]));
  if (sick.size === 0) return [healthy(otherwise)];

  const unsampled = [...sick.keys()].filter((name) => !scene.nodes.includes(name)).slice(0, MOST_UNSAMPLED);
  const chosen = [...scene.nodes, ...unsampled].flatMap((name) => sick.get(name) ?? []);
  const verdicts = yield* all(chosen.map((patient) => forEach([patient.name], () => examine(patient))));
  const well = scene.nodes.filter((name) => !sick.has(name));
  return [...verdicts.flat(), ...(well.length > 0 ? [healthy(otherwise, { about: well })] : [])];
}
