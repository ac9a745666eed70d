import { conditionOf, type Node } from "../../../shared/domain/facts/nodes.ts";
import { units } from "../../../shared/domain/facts/units.ts";
import { isPodReady, type Pod, pods } from "../../../shared/domain/facts/workloads.ts";
import { type Inquiry, need, readList } from "../../../shared/domain/inquiry.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import type { Condition, PodCondition, Pods } from "./schema.ts";

export interface Reading {
  holds: boolean;
  /** What was seen, as a sentence. */
  seen: string;
}

export function* podsOnNode({ namespace, selector }: Pods, node?: string): Inquiry<Pod[]> {
  const selected = yield* readList(pods({ namespace, labelSelector: selector }));
  return selected.filter(
    ({ metadata, spec }) => !metadata.deletionTimestamp && (node === undefined || spec.nodeName === node),
  );
}

function lasted(since: string | null | undefined, forMs: number | undefined, now: number): boolean {
  return forMs === undefined || now - Date.parse(since ?? "") >= forMs;
}

export function podMeets(
  pod: Pod,
  { ready, waiting, restartsAtLeast, for: forMs }: PodCondition,
  now: number,
): boolean {
  const containers = [...pod.status.initContainerStatuses, ...pod.status.containerStatuses];
  const since =
    pod.status.conditions.find(({ type }) => type === "Ready")?.lastTransitionTime ??
    pod.metadata.creationTimestamp;
  return (
    (ready === undefined || (isPodReady(pod) === ready && lasted(since, forMs, now))) &&
    (waiting === undefined || containers.some(({ state }) => state.waiting?.reason === waiting)) &&
    (restartsAtLeast === undefined || containers.some(({ restartCount }) => restartCount >= restartsAtLeast))
  );
}

const forAtLeast = (ms: number | undefined) => (ms === undefined ? "" : ` for ${formatDuration(ms)}`);

function describePodTest({ ready, waiting, restartsAtLeast, for: forMs }: PodCondition): string {
  return listOf([
    ...(ready === undefined ? [] : [`${ready ? "ready" : "not ready"}${forAtLeast(forMs)}`]),
    ...(waiting === undefined ? [] : [`waiting in ${waiting}`]),
    ...(restartsAtLeast === undefined ? [] : [`restarted ${restartsAtLeast} times or more`]),
  ]);
}

/** A precondition holds if `some` selected pod meets it, and a check only if `every` one does. */
export function* evaluate(
  condition: Condition,
  node: Node,
  now: number,
  which: "some" | "every",
): Inquiry<Reading> {
  const { name, labels } = node.metadata;
  if (condition.node) {
    const { condition: type, status, for: forMs } = condition.node;
    const actual = conditionOf(node, type);
    const holds =
      actual?.status.toLowerCase() === status.toLowerCase() && lasted(actual.lastTransitionTime, forMs, now);
    const since = actual?.lastTransitionTime ? ` since ${actual.lastTransitionTime}` : "";
    return { holds, seen: `${type} on ${name} is ${actual?.status ?? "not reported"}${since}.` };
  }
  if (condition.nodeLabel) {
    const value = labels[condition.nodeLabel.name];
    return {
      holds: value === condition.nodeLabel.value,
      seen: `The label ${condition.nodeLabel.name} on ${name} is ${value ?? "not set"}.`,
    };
  }
  if (condition.unit) {
    const [unit] = yield* need(units({ node: name, names: [condition.unit.name] }));
    // A unit that is not installed, or is on its way up or down, is neither.
    const states = condition.unit.active ? ["active"] : ["inactive", "failed"];
    const state = unit?.loadState === "loaded" ? unit.activeState : (unit?.loadState ?? "unknown");
    return { holds: states.includes(state), seen: `The unit ${condition.unit.name} on ${name} is ${state}.` };
  }
  if (!condition.pod) throw new Error("The condition is empty");

  const test = condition.pod;
  const selected = yield* podsOnNode(test, name);
  if (selected.length === 0)
    return { holds: false, seen: `No pod with ${test.selector} in ${test.namespace} runs on ${name}.` };
  const meeting = selected.filter((pod) => podMeets(pod, test, now)).map(({ metadata }) => metadata.name);
  const holds = meeting.length > 0 && (which === "some" || meeting.length === selected.length);
  const names = meeting.length > 0 ? ` (${listOf(meeting)})` : "";
  const seen = `Pods with ${test.selector} in ${test.namespace} on ${name}: ${meeting.length} of ${selected.length} ${describePodTest(test)}${names}.`;
  return { holds, seen };
}
