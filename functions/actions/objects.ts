import { z } from "zod";
import { Metadata } from "../../shared/domain/facts/metadata.ts";
import { deleteObject, restartPod } from "../../shared/domain/steps/objects.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { applied, defineAction, drifted, pending } from "../worker/action.ts";
import { createObjectAction, withdrawObjectAction } from "./created-object.ts";
import { liveObject } from "./live-object.ts";

const Live = z.object({ metadata: Metadata });

const deleteObjectAction = defineAction(deleteObject, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
  observe: async ({ object }, { kube }) =>
    (await liveObject(kube, object, Live))?.metadata.uid === object.uid ? pending() : applied(),
  apply: ({ object }, { kube }) => kube.delete(object),
});

const restartPodAction = defineAction(restartPod, {
  repeat: "conditional",
  atomic: true,
  dryRun: "apply",
  async observe({ pod }, { kube }) {
    const live = (await liveObject(kube, pod, Live))?.metadata;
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
