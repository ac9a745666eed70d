import { z } from "zod";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import { CREATED_FOR, createObject, withdrawObject } from "../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../shared/domain/target.ts";
import { applied, defineAction, drifted, edited, pending, type WriteContext } from "../worker/action.ts";
import { liveObject } from "./live-object.ts";

type Body = Record<string, unknown>;

const Strings = z.record(z.string(), z.string()).default({});
const Fields = z.record(z.string(), z.unknown());
const Live = z.looseObject({
  metadata: z.object({
    resourceVersion: z.string(),
    generation: z.number().optional(),
    deletionTimestamp: z.string().optional(),
    labels: Strings,
    annotations: Strings,
    managedFields: z
      .array(z.object({ subresource: z.string().optional(), fieldsV1: z.unknown().optional() }))
      .default([]),
  }),
});
type Live = z.infer<typeof Live>;
const GivenMetadata = z.looseObject({ labels: Strings.optional(), annotations: Strings }).prefault({});
const Withdrawn = z.object({ createdFor: z.string() });

/** Whether all that was written is still there. The server adds defaults, and drops what is empty. */
function contains(live: unknown, written: unknown): boolean {
  if (Array.isArray(written)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    return items.length === written.length && written.every((item, index) => contains(items[index], item));
  }
  const fields = Fields.safeParse(written).data;
  if (!fields) return live === written || (!written && live === undefined) || written === null;
  const actual = Fields.safeParse(live).data ?? {};
  return Object.entries(fields).every(([key, value]) => contains(actual[key], value));
}

/** The server counts edits of a spec, names whoever has set a field, and records nothing of a field that was removed. */
function wasEdited(
  live: Live,
  { metadata, status: _status, stringData: _encoded, ...content }: Body,
): boolean {
  const { generation, managedFields } = live.metadata;
  const { labels = {}, annotations } = GivenMetadata.parse(metadata);
  const others = managedFields.filter(
    ({ subresource, fieldsV1 }) => !subresource && !JSON.stringify(fieldsV1 ?? {}).includes(CREATED_FOR),
  );
  if (others.length > 0 || !contains(live.metadata, { labels, annotations })) return true;
  // The server rewrites quantities and the like in a spec, so one that has a generation is not compared.
  return generation === undefined || !("spec" in content)
    ? !contains(live, content) || (generation ?? 1) > 1
    : generation > 1;
}

const editOf = (object: ObjectRef) =>
  `Someone has edited ${describeSubject(object)} since kubemend created it`;

function create(kube: KubeWriter, object: ObjectRef, body: Body, incidentId: string) {
  const { apiVersion, kind, name, namespace } = object;
  const given = GivenMetadata.parse(body.metadata);
  const metadata = {
    ...given,
    name,
    namespace,
    annotations: { ...given.annotations, [CREATED_FOR]: incidentId },
  };
  return kube.create(object, { ...body, apiVersion, kind, metadata });
}

/** No two objects ever share a resourceVersion, so this also spares one that has taken the name. */
const remove = (object: ObjectRef, { kube, version }: WriteContext) =>
  kube.delete(object, { resourceVersion: version });

export const createObjectAction = defineAction(createObject, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
  async observe({ object, body }, { kube, incidentId }) {
    const live = await liveObject(kube, object, Live);
    if (!live) return pending();
    if (live.metadata.annotations[CREATED_FOR] !== incidentId)
      return drifted(`${describeSubject(object)} exists, and this repair did not create it`);
    return wasEdited(live, body) ? edited(editOf(object)) : applied(live.metadata.resourceVersion);
  },
  apply: async ({ object, body }, { kube, incidentId }) => ({
    uid: await create(kube, object, body, incidentId),
  }),
  undo: ({ object }, context) => remove(object, context),
});

export const withdrawObjectAction = defineAction(withdrawObject, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
  async observe({ object, body }, { kube }) {
    const live = await liveObject(kube, object, Live);
    if (!live) return applied();
    if (!live.metadata.annotations[CREATED_FOR])
      return drifted(`kubemend did not create ${describeSubject(object)}`);
    // An undo could not bring such an edit back.
    return wasEdited(live, body) ? drifted(editOf(object)) : pending(live.metadata.resourceVersion);
  },
  async apply({ object }, context) {
    const createdFor = (await liveObject(context.kube, object, Live))?.metadata.annotations[CREATED_FOR];
    await remove(object, context);
    return { createdFor };
  },
  async undo({ object, body }, { kube, incidentId, receipt }) {
    await create(kube, object, body, Withdrawn.safeParse(receipt).data?.createdFor ?? incidentId);
  },
});
