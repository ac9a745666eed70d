import { timeOf } from "../../../shared/domain/facts/install.ts";
import {
  conditionOf,
  isReady,
  isWindows,
  type Node,
  nodeRef,
  nodes,
} from "../../../shared/domain/facts/nodes.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import { readList } from "../../../shared/domain/inquiry.ts";
import { pickNodes } from "../../../shared/domain/pick-nodes.ts";
import type { DiagnosisInput } from "../../../shared/domain/playbook.ts";
import type { Subject } from "../../../shared/domain/target.ts";
import { SECOND } from "../../../shared/domain/time.ts";

export const nameOf = ({ metadata }: Node): string => metadata.name;

/** Whether the Node's conditions are its kubelet's own word, and not the controller's guess. */
export function isReporting(node: Node): boolean {
  const status = conditionOf(node, "Ready")?.status;
  return status === "True" || status === "False";
}

/** The rest of the message differs by runtime. */
export function lacksNetwork(node: Node): boolean {
  const ready = conditionOf(node, "Ready");
  return ready?.status === "False" && (ready.message ?? "").includes("NetworkPluginNotReady");
}

/** What is wrong with a node besides its network plugin. A kubelet joins several errors as "[a, b]". */
export function otherTrouble(node: Node): string[] {
  const ready = conditionOf(node, "Ready");
  const message = ready?.status === "False" ? (ready.message ?? ready.reason ?? "NotReady") : "";
  const errors = /^\[.*\]$/s.test(message) ? message.slice(1, -1).split(", ") : [message];
  const pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"];
  return [
    ...errors.filter((error) => error && !error.includes("NetworkPluginNotReady")),
    ...pressures.filter((type) => conditionOf(node, type)?.status === "True"),
  ];
}

export const readyMessage = (node: Node) => conditionOf(node, "Ready")?.message ?? "";

/** A kubelet that has just started is NotReady for some seconds. */
export const STARTS_WITHIN_MS = 30 * SECOND;

export const mayBeStarting = (node: Node, now: number) =>
  now - timeOf(conditionOf(node, "Ready")?.lastTransitionTime) < STARTS_WITHIN_MS;

/** A kubelet may post its first status before it has listed its containers once. */
export const blamesRuntime = (node: Node, now: number) =>
  /container runtime is down|PLEG is not healthy(?!: pleg has yet to be successful)/.test(
    readyMessage(node),
  ) ||
  (readyMessage(node).includes("PLEG is not healthy") && !mayBeStarting(node, now));

export const isUnknown = (node: Node) => conditionOf(node, "Ready")?.status === "Unknown";

/** Of these nodes, those on which a Linux pod can be expected to start. */
export function* workingNodes(names: readonly string[]): Inquiry<Node[]> {
  if (names.length === 0) return [];
  return (yield* readList(nodes())).filter(
    (node) =>
      names.includes(nameOf(node)) && isReady(node) && !node.metadata.deletionTimestamp && !isWindows(node),
  );
}

const MOST_UNSAMPLED = 3;

/** Of the nodes with a symptom, those that the diagnosis samples, and a few more. */
export function pickSuspects({ nodes: sample }: DiagnosisInput, suspects: readonly string[]): string[] {
  const unsampled = suspects.filter((name) => !sample.includes(name));
  return [
    ...sample.filter((name) => suspects.includes(name)),
    ...pickNodes(unsampled, { most: MOST_UNSAMPLED }),
  ];
}

/** The Node, when a cause sits on one; else the cluster. */
export function subjectFor(
  { cluster }: DiagnosisInput,
  known: readonly Node[],
  [name, ...others]: readonly string[],
): Subject {
  const node = known.find(({ metadata }) => metadata.name === name);
  return node && others.length === 0 ? nodeRef(node) : { kind: "Cluster", name: cluster };
}

/** The names of the signals that are about this node, or about no node in particular. */
export function alertsOn({ signals }: DiagnosisInput, node: string): string[] {
  return signals.filter((signal) => (signal.node ?? node) === node).map(({ name }) => name);
}
