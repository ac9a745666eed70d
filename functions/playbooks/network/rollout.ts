import type { Metadata } from "../../../shared/domain/facts/metadata.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { setField } from "../../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../../shared/domain/target.ts";

const ROLLED_FROM = "kubemend.io/rolled-from-generation";

export function configMapRef({ namespace, name, uid }: Metadata): ObjectRef {
  return { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespace, name, uid };
}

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
