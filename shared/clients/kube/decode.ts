import type { z } from "zod";
import { Failure } from "../../domain/failure.ts";

const REMEDY = "Check that the address is a Kubernetes API server's, and that the object is well formed.";

/** `what` reads like "nodes in cluster prod". Neither error quotes the answer, which may be a Secret. */
export function decode<T>(schema: z.ZodType<T>, value: unknown, what: () => string): T {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Failure(
    "refused",
    `Cannot understand ${what()}: ${issue?.path.join(".")}: ${issue?.message}`,
    REMEDY,
  );
}

export function decodeJson<T>(schema: z.ZodType<T>, text: string, what: () => string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Failure("refused", `Cannot understand ${what()}: the answer is not JSON`, REMEDY);
  }
  return decode(schema, value, what);
}
