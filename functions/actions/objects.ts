import { z } from "zod";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Metadata } from "../../shared/domain/facts/metadata.ts";
import { deleteObject, restartPod } from "../../shared/domain/steps/objects.ts";
import { describeSubject, type ObjectRef } from "../../shared/domain/target.ts";
import { applied, defineAction, drifted, pending } from "../worker/action.ts";
import { createObjectAction, withdrawObjectAction } from "./created-object.ts";

const Live = z.object({ metadata: Metadata });

/** An object on its way out counts as gone. */
async function metadataOf(kube: KubeWriter, object: ObjectRef): Promise<Metadata | undefined> {
  const live = await kube.getObject(object, Live);
  return live === absent || live.metadata.deletionTimestamp ? undefined : live.metadata;
}

const deleteObjectAction = defineAction(deleteObject, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
  observe: async ({ object }, { kube }) =>
    (await metadataOf(kube, object))?.uid === object.uid ? pending() : applied(),
  apply: ({ object }, { kube }) => kube.delete(object),
});

const restartPodAction = defineAction(restartPod, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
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
