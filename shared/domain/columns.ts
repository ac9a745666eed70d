import { z } from "zod";
import { isMap } from "./field-path.ts";

/** Many JSON values, laid out so that like follows like. Lists of similar objects compress several times better so. */
export type Columns =
  | { values: unknown[] }
  | { lengths: number[]; items: Columns }
  | { shapes: string[][]; shapeOf: number[]; fields: [string, Columns][] };

export const Columns: z.ZodType<Columns> = z.lazy(() =>
  z.union([
    z.object({ values: z.array(z.unknown()) }),
    z.object({ lengths: z.array(z.number()), items: Columns }),
    z.object({
      shapes: z.array(z.array(z.string())),
      shapeOf: z.array(z.number()),
      fields: z.array(z.tuple([z.string(), Columns])),
    }),
  ]),
);

export function toColumns(values: unknown[]): Columns {
  if (values.length === 0) return { values };
  if (values.every(Array.isArray))
    return { lengths: values.map(({ length }) => length), items: toColumns(values.flat()) };
  if (!values.every(isMap)) return { values };
  const shapes = new Map<string, { index: number; keys: string[] }>();
  const fields = new Map<string, unknown[]>();
  const shapeOf = values.map((object) => {
    const entries = Object.entries(object).filter(([, value]) => value !== undefined);
    for (const [key, value] of entries) fields.get(key)?.push(value) ?? fields.set(key, [value]);
    const keys = entries.map(([key]) => key);
    const id = JSON.stringify(keys);
    const shape = shapes.get(id) ?? { index: shapes.size, keys };
    shapes.set(id, shape);
    return shape.index;
  });
  return {
    shapes: [...shapes.values()].map(({ keys }) => keys),
    shapeOf,
    fields: [...fields].map(([key, own]) => [key, toColumns(own)]),
  };
}

export function fromColumns(columns: Columns): unknown[] {
  if ("values" in columns) return columns.values;
  if ("lengths" in columns) {
    const items = fromColumns(columns.items).values();
    return columns.lengths.map((length) => Array.from({ length }, () => items.next().value));
  }
  const fields = new Map(columns.fields.map(([key, own]) => [key, fromColumns(own).values()]));
  return columns.shapeOf.map((shape) =>
    Object.fromEntries((columns.shapes[shape] ?? []).map((key) => [key, fields.get(key)?.next().value])),
  );
}
