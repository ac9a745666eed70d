import { z } from "zod";

export const FormToken = z.object({ formToken: z.string().default("") });

export const SignIn = z.object({
  token: z.string().trim().default(""),
  /** Only a path on this server. A browser reads `//host` and `/\host` as another one. */
  next: z
    .string()
    .regex(/^\/(?![/\\])[!-~]*$/)
    .catch("/"),
});
