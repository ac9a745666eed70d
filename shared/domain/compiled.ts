import { z } from "zod";

const USES_THAT_PAY = 100;

const seen = new WeakMap<z.ZodType, { uses: number; current: z.ZodType }>();

/** The schema, compiled once it has been asked for often. A process that takes one alert never pays for that. */
export function compiledWhenHot<Schema extends z.ZodType>(schema: Schema): Schema {
  const entry = seen.get(schema) ?? { uses: 0, current: schema };
  if (entry.uses === 0) seen.set(schema, entry);
  if (++entry.uses === USES_THAT_PAY) entry.current = z.compile(schema);
  return entry.current as Schema;
}
