import { z } from "zod";
import { logTail } from "../../../shared/domain/facts/settings.ts";
import { type Pod, podRef } from "../../../shared/domain/facts/workloads.ts";
import { type Inquiry, orElse, readList } from "../../../shared/domain/inquiry.ts";
import type { Proposal } from "../../../shared/domain/plan.ts";
import { restartPod } from "../../../shared/domain/steps/objects.ts";
import { describeSubject, ObjectRef } from "../../../shared/domain/target.ts";
import { shellWord } from "../../../shared/domain/text.ts";

/** A pod to restart, or why a restart is not the answer. */
export const Restart = z.union([
  z.object({ pod: ObjectRef, node: z.string() }),
  z.object({ instructions: z.array(z.string()) }),
]);
export type Restart = z.infer<typeof Restart>;

export const kubectl = (...words: string[]): string => ["kubectl", ...words].map(shellWord).join(" ");

const containersOf = ({ status }: Pod) => [...status.initContainerStatuses, ...status.containerStatuses];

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
export function* lastWords(pod: Pod): Inquiry<string[]> {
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

export function* restartOf(pod: Pod | undefined, what: string, node: string): Inquiry<Restart> {
  if (!pod) return { instructions: [`${node} has no ${what} pod. Start or restart ${what} there.`] };
  const { namespace = "", name, ownerReferences } = pod.metadata;
  const [named, crashing] = [describeSubject(podRef(pod)), crashingContainer(pod)];
  if (crashing) {
    const words = yield* lastWords(pod);
    const log = kubectl("-n", namespace, "logs", name, "-c", crashing.name, "--previous");
    return {
      instructions: [
        `${named} keeps crashing, so another restart would not help.`,
        ...words.map((line) => `Its log: ${line}`),
        log,
      ],
    };
  }
  if (stuckReason(pod) || pod.status.phase === "Pending") {
    const reason = stuckReason(pod) ?? "Pending";
    return {
      instructions: [
        `${named} does not start (${reason}).`,
        kubectl("-n", namespace, "describe", "pod", name),
      ],
    };
  }
  const controller = ownerReferences.find((owner) => owner.controller);
  if (controller && controller.kind !== "Node") return { pod: podRef(pod), node };
  const ids = pod.status.containerStatuses.flatMap(({ containerID }) => containerID?.split("://")[1] ?? []);
  return {
    instructions: [
      `No controller would replace ${named}. Stop its container on ${node}, and the kubelet starts it again:`,
      ["crictl", "stop", ...ids].map(shellWord).join(" "),
    ],
  };
}

export function restartPlan(restarts: readonly Restart[], permanentFix: string): Proposal {
  const instructions = restarts.flatMap((restart) => ("instructions" in restart ? restart.instructions : []));
  if (instructions.length > 0) return { instructions, permanentFix };
  const steps = restarts.flatMap((restart) => ("pod" in restart ? restartPod(restart) : []));
  return { steps, risk: "safe", permanentFix, cautions: ["A restart cannot be undone."] };
}
