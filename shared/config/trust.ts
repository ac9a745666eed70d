import { z } from "zod";

const THUMBPRINT = /^([0-9a-f]{2}:?){19}(([0-9a-f]{2}:?){12})?[0-9a-f]{2}$/i;

/** Spread these into the config of any service that may have a private certificate. */
export const trustKeys = {
  caFile: z.string().min(1).optional().describe("Trusted in place of the usual roots"),
  thumbprint: z
    .string()
    .regex(THUMBPRINT, "must be a SHA-256 or SHA-1 fingerprint in hex")
    .optional()
    .describe("The one certificate to accept, whoever signed it"),
};
