import { z } from "zod";

const StringMap = z.record(z.string(), z.string());

// It repeats the whole object, environment values included.
const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export const Metadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  labels: StringMap.default({}),
  annotations: StringMap.default({}).transform(({ [LAST_APPLIED]: _dropped, ...kept }) => kept),
  ownerReferences: z
    .array(
      z.object({
        apiVersion: z.string(),
        kind: z.string(),
        name: z.string(),
        uid: z.string(),
        controller: z.boolean().optional(),
      }),
    )
    .default([]),
  managedFields: z
    .array(
      z.object({
        manager: z.string().optional(),
        time: z.string().optional(),
        subresource: z.string().optional(),
      }),
    )
    .default([]),
});
export type Metadata = z.infer<typeof Metadata>;

export const Condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string().optional(),
  message: z.string().optional(),
  lastTransitionTime: z.string().nullish(),
});
export type Condition = z.infer<typeof Condition>;

export function lastChange({ managedFields }: Metadata): { by: string; at: string } | undefined {
  return managedFields
    .flatMap(({ manager, time, subresource }) =>
      manager && time && !subresource ? { by: manager, at: time } : [],
    )
    .sort((a, b) => a.at.localeCompare(b.at))
    .at(-1);
}
