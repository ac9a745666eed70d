import { z } from "zod";

const StringMap = z.record(z.string(), z.string());

// Each repeats the whole object, environment values included.
const COPIES = [
  "kubectl.kubernetes.io/last-applied-configuration",
  "objectset.rio.cattle.io/applied",
  "kapp.k14s.io/original",
];

/** A map of strings, cut down to the keys that pass. */
export function keeping(wanted: (key: string) => boolean) {
  return StringMap.default({}).transform((map) =>
    Object.fromEntries(Object.entries(map).filter(([key]) => wanted(key))),
  );
}

export const Metadata = z.object({
  name: z.string(),
  namespace: z.string().optional(),
  uid: z.string(),
  generation: z.number().optional(),
  creationTimestamp: z.string().optional(),
  deletionTimestamp: z.string().optional(),
  labels: StringMap.default({}),
  annotations: keeping((key) => !COPIES.includes(key)),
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
