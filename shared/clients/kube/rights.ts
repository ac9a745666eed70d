import { z } from "zod";
import type { Api } from "./api.ts";
import { decodeJson } from "./decode.ts";
import { requestFor } from "./paths.ts";
import type { Intent } from "./refusal.ts";

const REVIEWS = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };
const Review = z.object({ status: z.object({ allowed: z.boolean() }) });

/** Asks the API server whether it would allow this. Anyone may ask, and nothing is stored. */
export async function isAllowed(
  api: Api,
  { verb, group, resource: path, namespace, name }: Intent,
): Promise<boolean> {
  const [resource, subresource] = path.split("/");
  const data = { spec: { resourceAttributes: { verb, group, resource, subresource, namespace, name } } };
  const { body } = await api.send({
    ...requestFor("create", REVIEWS),
    method: "POST",
    body: { type: "application/json", data },
  });
  return decodeJson(Review, body, () => `an access review in cluster ${api.cluster}`).status.allowed;
}
