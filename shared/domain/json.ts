import { hash } from "node:crypto";
import { z } from "zod";

/** Data that survives being stored as JSON. Whoever reads it back parses it with their own schema. */
export const Data = z.unknown().optional();

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_key, item: unknown) =>
    item !== null && typeof item === "object" && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}

export function digest(value: unknown): string {
  return hash("sha256", canonicalJson(value));
}

/** Undefined for text that is not JSON of this shape. */
export function parseJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}
