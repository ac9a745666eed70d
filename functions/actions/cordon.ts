import { z } from "zod";
import { absent } from "../../shared/domain/evidence.ts";
import { CORDONED_FOR, cordon, uncordon } from "../../shared/domain/steps/maintenance.ts";
import type { ObjectRef } from "../../shared/domain/target.ts";
import {
  type ActionContext,
  applied,
  defineAction,
  drifted,
  pending,
  type WriteContext,
} from "../worker/action.ts";

const Owned = z.record(z.string(), z.unknown()).optional();
const Ownership = z.object({
  "f:spec": Owned,
  "f:metadata": z.object({ "f:annotations": Owned }).optional(),
});

const Live = z.object({
  metadata: z.object({
    uid: z.string(),
    resourceVersion: z.string(),
    annotations: z.record(z.string(), z.string()).default({}),
    managedFields: z.array(z.object({ fieldsV1: Ownership.default({}) })).default([]),
  }),
  spec: z.object({ unschedulable: z.boolean().default(false) }).prefault({}),
});

export async function cordonOf(node: ObjectRef, { kube, incidentId }: ActionContext) {
  const live = await kube.getObject(node, Live);
  if (live === absent || live.metadata.uid !== node.uid) return { by: "gone" as const, version: "" };
  const { annotations, managedFields, resourceVersion: version } = live.metadata;
  if (!live.spec.unschedulable) return { by: "nobody" as const, version };
  // Lifting our cordon and setting another leaves our annotation, but the field then has another manager.
  const takenOver = managedFields.some(
    ({ fieldsV1 }) =>
      fieldsV1["f:spec"]?.["f:unschedulable"] &&
      !fieldsV1["f:metadata"]?.["f:annotations"]?.[`f:${CORDONED_FOR}`],
  );
  return {
    by: annotations[CORDONED_FOR] === incidentId && !takenOver ? ("us" as const) : ("another" as const),
    version,
  };
}

function setCordon(node: ObjectRef, { kube, version, incidentId }: WriteContext, on: boolean): Promise<void> {
  const metadata = { annotations: { [CORDONED_FOR]: on ? incidentId : null } };
  return kube.patch(node, version, { merge: { metadata, spec: { unschedulable: on || null } } });
}

const gone = ({ name }: ObjectRef) => drifted(`Node ${name} is gone, or has been made anew`);
const notOurs = ({ name }: ObjectRef) => drifted(`Someone else has cordoned ${name}, so it stays cordoned`);

export const cordonActions = [
  defineAction(cordon, {
    repeat: "conditional",
    atomic: true,
    dryRun: "apply",
    async observe({ node }, context) {
      const { by, version } = await cordonOf(node, context);
      return { gone: gone(node), another: notOurs(node), us: applied(version), nobody: pending(version) }[by];
    },
    apply: ({ node }, context) => setCordon(node, context, true),
    undo: ({ node }, context) => setCordon(node, context, false),
    leaves: ({ node }) => ({ kind: "cordon", summary: `The cordon on ${node.name}` }),
  }),
  defineAction(uncordon, {
    repeat: "conditional",
    atomic: true,
    dryRun: "apply",
    async observe({ node }, context) {
      const { by, version } = await cordonOf(node, context);
      return { gone: gone(node), another: notOurs(node), us: pending(version), nobody: applied(version) }[by];
    },
    apply: ({ node }, context) => setCordon(node, context, false),
  }),
];
