import type { z } from "zod";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import type { ObjectRef } from "../../shared/domain/target.ts";

/** An object on its way out counts as gone. */
export async function liveObject<Live extends { metadata: { deletionTimestamp?: string } }>(
  kube: KubeWriter,
  object: ObjectRef,
  schema: z.ZodType<Live>,
): Promise<Live | undefined> {
  const live = await kube.getObject(object, schema);
  return live === absent || live.metadata.deletionTimestamp ? undefined : live;
}
