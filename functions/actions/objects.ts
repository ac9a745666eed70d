import { z } from "zod";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Metadata } from "../../shared/domain/facts/metadata.ts";
import {
  CREATED_FOR,
  createObject,
  deleteObject,
  restartPod,
  withdrawObject,
} from "../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../shared/domain/target.ts";
import { applied, defineAction, drifted, pending } from "../worker/action.ts";

const Live = z.object({ metadata: Metadata });
const GivenMetadata = z
  .looseObject({ annotations: z.record(z.string(), z.string()).default({}) })
  .prefault({});
const Withdrawn = z.object({ createdFor: z.string() });

/** An object on its way out counts as gone. */
async function metadataOf(kube: KubeWriter, object: ObjectRef): Promise<Metadata | undefined> {
  const live = await kube.getObject(object, Live);
  return live === absent || live.metadata.deletionTimestamp ? undefined : live.metadata;
}

function create(kube: KubeWriter, object: ObjectRef, body: Record<string, unknown>, incidentId: string) {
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

// These two pass the UID that they saw as the version, so the delete is conditional on it.

const createObjectAction = defineAction(createObject, {
  repeat: "conditional",
  async observe({ object }, { kube, incidentId, receipt }) {
    const live = await metadataOf(kube, object);
    if (!live) return pending();
    if (live.annotations[CREATED_FOR] !== incidentId) {
      return drifted(`${describeSubject(object)} exists, and this repair did not create it`);
    }
    if (receipt !== undefined && (live.generation ?? 1) > 1) {
      return drifted(`Someone has edited ${describeSubject(object)} since kubemend created it`);
    }
    return applied(live.uid);
  },
  apply: async ({ object, body }, { kube, incidentId }) => ({
    uid: await create(kube, object, body, incidentId),
  }),
  undo: ({ object }, { kube, version }) => kube.delete({ ...object, uid: version }),
});

const withdrawObjectAction = defineAction(withdrawObject, {
  repeat: "conditional",
  async observe({ object }, { kube }) {
    const live = await metadataOf(kube, object);
    if (!live) return applied();
    if (!live.annotations[CREATED_FOR]) return drifted(`kubemend did not create ${describeSubject(object)}`);
    // An undo could not bring such an edit back.
    if ((live.generation ?? 1) > 1) {
      return drifted(`Someone has edited ${describeSubject(object)} since kubemend created it`);
    }
    return pending(live.uid);
  },
  async apply({ object }, { kube, version }) {
    const createdFor = (await metadataOf(kube, object))?.annotations[CREATED_FOR];
    await kube.delete({ ...object, uid: version });
    return { createdFor };
  },
  async undo({ object, body }, { kube, incidentId, receipt }) {
    await create(kube, object, body, Withdrawn.safeParse(receipt).data?.createdFor ?? incidentId);
  },
});

const deleteObjectAction = defineAction(deleteObject, {
  repeat: "conditional",
  observe: async ({ object }, { kube }) =>
    (await metadataOf(kube, object))?.uid === object.uid ? pending() : applied(),
  apply: ({ object }, { kube }) => kube.delete(object),
});

const restartPodAction = defineAction(restartPod, {
  repeat: "conditional",
  async observe({ pod }, { kube }) {
    const live = await metadataOf(kube, pod);
    if (!live || live.uid !== pod.uid) return applied();
    const controller = live.ownerReferences.find((owner) => owner.controller);
    if (!controller) return drifted(`${describeSubject(pod)} has no controller, so nothing would replace it`);
    if (controller.kind === "Node") {
      return drifted(`${describeSubject(pod)} is a static pod, which deleting its mirror does not restart`);
    }
    return pending();
  },
  apply: ({ pod }, { kube }) => kube.delete(pod),
});

export const objectActions = [createObjectAction, withdrawObjectAction, deleteObjectAction, restartPodAction];
