import { z } from "zod";
import type { CertificateRequest } from "../../domain/facts/certificate-requests.ts";

export const SigningRequest = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    resourceVersion: z.string(),
    creationTimestamp: z.string(),
  }),
  spec: z.object({
    request: z.string(),
    signerName: z.string(),
    username: z.string().default(""),
    groups: z.array(z.string()).default([]),
    usages: z.array(z.string()).default([]),
  }),
  status: z
    .object({
      certificate: z.string().optional(),
      conditions: z.array(z.object({ type: z.string() })).default([]),
    })
    .prefault({}),
});

export function stateOf({ status }: z.infer<typeof SigningRequest>): CertificateRequest["state"] {
  const has = (wanted: string) => status.conditions.some(({ type }) => type === wanted);
  if (has("Denied") || has("Failed")) return "refused";
  if (!has("Approved")) return "pending";
  return status.certificate ? "issued" : "unsigned";
}
