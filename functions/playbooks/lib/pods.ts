import { timeOf } from "../../../shared/domain/facts/install.ts";
import { logTail } from "../../../shared/domain/facts/settings.ts";
import {
  belongsTo,
  type DaemonSet,
  type Event,
  events,
  isPodReady,
  lastSeen,
  type Pod,
  podsOf,
} from "../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { safeLine } from "../../../shared/domain/log-lines.ts";
import { kubectl } from "./kubectl.ts";

export const isStaying = ({ metadata, status }: Pod) =>
  !metadata.deletionTimestamp && status.phase !== "Failed" && status.phase !== "Succeeded";

export interface Agents {
  pods: Map<string, Pod>;
  /** About the DaemonSet and these pods, newest first. */
  events: Event[];
}

/** A DaemonSet's pods by node, and what was said about them. */
export function* agentsOf(set: DaemonSet): Inquiry<Agents> {
  const [listed, said] = yield* all([
    readList(podsOf(set)),
    readList(events({ namespace: set.metadata.namespace })),
  ]);
  const own = listed.filter((pod) => belongsTo(pod, set) && !pod.metadata.deletionTimestamp);
  const uids = new Set([set, ...own].map(({ metadata }) => metadata.uid));
  return {
    pods: new Map(own.flatMap((pod) => (pod.spec.nodeName ? [[pod.spec.nodeName, pod]] : []))),
    events: said.filter(({ involvedObject }) => uids.has(involvedObject.uid ?? "")),
  };
}

export const containersOf = ({ status }: Pod) => [
  ...status.initContainerStatuses,
  ...status.containerStatuses,
];

/** The first container that has neither finished its work nor become ready. */
export function blockingContainer(pod: Pod) {
  return (
    containersOf(pod).find(({ ready, state }) => !ready && state.terminated?.exitCode !== 0) ??
    pod.status.containerStatuses.find(({ ready }) => !ready)
  );
}

export function cannotPull(pod: Pod): boolean {
  return containersOf(pod).some(({ state }) => /Image/.test(state.waiting?.reason ?? ""));
}

/** When the pod last got further. Restarts and repeated pulls are not progress. */
export function advancedAt(pod: Pod, said: Event[], now: number): number {
  const pulls = said.filter(
    ({ involvedObject, reason }) => involvedObject.uid === pod.metadata.uid && /^Pull(ing|ed)$/.test(reason),
  );
  const firstPulls = pulls.filter(({ count = 1 }) => count === 1);
  const waitsForPull = /^(ContainerCreating|PodInitializing)$/.test(
    blockingContainer(pod)?.state.waiting?.reason ?? "",
  );
  const [latest] = pulls;
  // A large image over a slow link says nothing until it is done.
  if (waitsForPull && latest?.reason === "Pulling" && firstPulls.includes(latest)) return now;

  const firstRuns = containersOf(pod).filter(({ restartCount }) => restartCount === 0);
  return Math.max(
    timeOf(pod.metadata.creationTimestamp),
    ...firstPulls.map(lastSeen),
    ...firstRuns.map(({ state }) => timeOf(state.running?.startedAt ?? state.terminated?.finishedAt)),
  );
}

/** To follow the pod's name: "waits with ImagePullBackOff". */
export function describePod(pod: Pod): string {
  const container = blockingContainer(pod);
  if (isPodReady(pod)) return "is ready";
  if (!container) return `is ${pod.status.phase ?? "Pending"}`;
  const { waiting, running } = container.state;
  const ended = container.state.terminated ?? container.lastState.terminated;
  if (ended && !running) return `keeps failing: its container ${container.name} exits with ${ended.exitCode}`;
  if (!waiting) return `runs, but its container ${container.name} is not ready`;
  return `waits with ${waiting.reason}${waiting.message ? ` (${safeLine(waiting.message, 200)})` : ""}`;
}

export const failedCreate = ({ events: said }: Agents) =>
  said.find(({ reason }) => reason === "FailedCreate");

/** Between its crashes a container shows as ended, or briefly as running and unready. */
export function crashingContainer(pod: Pod) {
  return containersOf(pod).find(({ state, lastState, ready, restartCount }) => {
    if (state.waiting) return state.waiting.reason === "CrashLoopBackOff";
    if (state.terminated) return state.terminated.exitCode !== 0 && restartCount > 0;
    const { startedAt, finishedAt } = lastState.terminated ?? {};
    return !ready && restartCount > 1 && Date.parse(finishedAt ?? "") - Date.parse(startedAt ?? "") < 60_000;
  });
}

/** What a crashing container wrote before it ended. Empty when that cannot be read. */
export function* crashLog(pod: Pod): Inquiry<string[]> {
  const { namespace = "", name } = pod.metadata;
  const crashing = crashingContainer(pod);
  if (!crashing) return [];
  const log = logTail({ namespace, name, container: crashing.name, previous: !crashing.state.terminated });
  return yield* orElse(readList(log), () => []);
}

/** Why its containers cannot even be started, such as ImagePullBackOff. */
export function stuckReason(pod: Pod): string | undefined {
  return containersOf(pod)
    .map(({ state }) => state.waiting?.reason)
    .find((reason) => reason && /Image|Error/.test(reason));
}

/** The command that shows a person more of a failing pod. */
export function inspectCommand(pod: Pod): string {
  const { namespace = "", name } = pod.metadata;
  const crashing = crashingContainer(pod);
  return crashing
    ? kubectl("-n", namespace, "logs", name, "-c", crashing.name, "--previous")
    : kubectl("-n", namespace, "describe", "pod", name);
}
