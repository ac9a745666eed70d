import type { Metadata } from "../../../shared/domain/facts/metadata.ts";
import { type DaemonSet, isRolledOut } from "../../../shared/domain/facts/workloads.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { type Proof, unproved } from "../../../shared/domain/proof.ts";
import { setField } from "../../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../../shared/domain/target.ts";
import { count } from "../../../shared/domain/text.ts";
import { SECOND } from "../../../shared/domain/time.ts";

const ROLLED_FROM = "kubemend.io/rolled-from-generation";

interface Workload {
  metadata: Metadata;
  spec: { template: { metadata: { annotations: Record<string, string> } } };
}

/** As `kubectl rollout restart`, with no time in it, so that the plan's hash holds still. */
export function rollPods(object: ObjectRef, { metadata, spec }: Workload): Step {
  const step = setField({
    object,
    path: ["spec", "template", "metadata", "annotations", ROLLED_FROM],
    from: spec.template.metadata.annotations[ROLLED_FROM] ?? null,
    to: String(metadata.generation ?? 0),
  });
  return { ...step, summary: `Roll the pods of ${describeSubject(object)}, so that they read it` };
}

/** The proof's answer while a change is still reaching the DaemonSet's pods. */
export function unfinishedRollout(set: DaemonSet | undefined): Proof | undefined {
  if (!set || isRolledOut(set)) return undefined;
  const { updatedNumberScheduled: done, desiredNumberScheduled: wanted, observedGeneration } = set.status;
  const begun = observedGeneration >= (set.metadata.generation ?? 0);
  const summary = `${set.metadata.name} is rolling out: ${begun ? done : 0} of ${count(wanted, "pod")} replaced`;
  return unproved(summary, { retryInMs: Math.min(30, Math.max(2, wanted / 10)) * SECOND });
}

/** The same, and also while none of the new pods is up. */
export function unsettledRollout(set: DaemonSet | undefined): Proof | undefined {
  const starting = set?.status.numberAvailable === 0;
  return (
    unfinishedRollout(set) ??
    (starting
      ? unproved(`No pod of ${set.metadata.name} is available yet`, { retryInMs: 2 * SECOND })
      : undefined)
  );
}
