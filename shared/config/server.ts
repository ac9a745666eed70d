import { z } from "zod";
import { SecretText } from "../domain/secret.ts";

export const serverKeys = {
  listen: z.string().default("127.0.0.1:9750"),
  /** Where people reach the console, for links in notices. */
  publicUrl: z.url().optional(),
  tokens: z
    .array(
      z.strictObject({
        name: z.string(),
        role: z.enum(["sender", "viewer", "operator"]),
        token: SecretText,
        clusters: z.array(z.string()).optional(),
      }),
    )
    .default([]),
};
