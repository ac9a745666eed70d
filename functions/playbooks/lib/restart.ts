import { z } from "zod";
import { Advice, code } from "../../../shared/domain/advice.ts";
import { type Pod, podRef } from "../../../shared/domain/facts/workloads.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import { restartPod } from "../../../shared/domain/steps/objects.ts";
import { describeSubject, ObjectRef } from "../../../shared/domain/target.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import { kubectl } from "./kubectl.ts";
import { crashingContainer, crashLog, stuckReason } from "./pods.ts";
import type { Remediation } from "./remediation.ts";

/** A pod to restart, or why a restart is not the answer. */
export const Restart = z.union([
  z.object({ pod: ObjectRef, node: z.string() }),
  z.object({ instructions: Advice }),
]);
export type Restart = z.infer<typeof Restart>;

export function* restartOf(pod: Pod | undefined, what: string, node: string): Inquiry<Restart> {
  if (!pod) return { instructions: [`${node} has no ${what} pod. Start or restart ${what} there.`] };
  const { namespace = "", name, ownerReferences } = pod.metadata;
  const [named, crashing] = [describeSubject(podRef(pod)), crashingContainer(pod)];
  if (crashing) {
    const words = yield* crashLog(pod);
    const log = kubectl("-n", namespace, "logs", name, "-c", crashing.name, "--previous");
    return {
      instructions: [
        `${named} keeps crashing, so another restart would not help.`,
        ...words.map((line) => `Its log: ${line}`),
        code(log),
      ],
    };
  }
  if (stuckReason(pod) || pod.status.phase === "Pending") {
    const reason = stuckReason(pod) ?? "Pending";
    return {
      instructions: [
        `${named} does not start (${reason}).`,
        code(kubectl("-n", namespace, "describe", "pod", name)),
      ],
    };
  }
  const controller = ownerReferences.find((owner) => owner.controller);
  if (controller && controller.kind !== "Node") return { pod: podRef(pod), node };
  const ids = pod.status.containerStatuses.flatMap(({ containerID }) => containerID?.split("://")[1] ?? []);
  return {
    instructions: [
      `No controller would replace ${named}. Stop its container on ${node}, and the kubelet starts it again:`,
      code(["crictl", "stop", ...ids].map(shellWord).join(" ")),
    ],
  };
}

export function restartPlan(restarts: readonly Restart[], permanentFix: Advice = []): Remediation {
  const instructions = restarts.flatMap((restart) => ("instructions" in restart ? restart.instructions : []));
  if (instructions.length > 0) return { instructions, permanentFix };
  const steps = restarts.flatMap((restart) => ("pod" in restart ? restartPod(restart) : []));
  return { steps, permanentFix, cautions: ["A restart cannot be undone."] };
}
