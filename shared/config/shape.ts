import { z } from "zod";
import type { KeyPath } from "./error.ts";

export type Schema = z.core.$ZodType;

/** The forms that a schema takes as input, without its wrappers and unions. */
function formsOf(schema: Schema): Schema[] {
  if (schema instanceof z.ZodUnion) return schema.options.flatMap(formsOf);
  if (schema instanceof z.ZodPipe)
    return formsOf(schema.in instanceof z.ZodTransform ? schema.out : schema.in);
  const wraps =
    schema instanceof z.ZodOptional ||
    schema instanceof z.ZodNullable ||
    schema instanceof z.ZodDefault ||
    schema instanceof z.ZodPrefault ||
    schema instanceof z.ZodReadonly ||
    schema instanceof z.ZodLazy;
  return wraps ? formsOf(schema.unwrap()) : [schema];
}

function childOf(form: Schema, key: PropertyKey): Schema[] {
  if (form instanceof z.ZodArray) return [form.element];
  if (form instanceof z.ZodRecord) return [form.valueType];
  return form instanceof z.ZodObject && Object.hasOwn(form.shape, key) ? [form.shape[String(key)]] : [];
}

/** What may be written at `path`. */
export function formsAt(schema: Schema, path: KeyPath): Schema[] {
  return path.reduce(
    (forms: Schema[], key) => forms.flatMap((form) => childOf(form, key)).flatMap(formsOf),
    formsOf(schema),
  );
}

export function keysOf(forms: readonly Schema[]): string[] {
  return [...new Set(forms.flatMap((form) => (form instanceof z.ZodObject ? Object.keys(form.shape) : [])))];
}

/** Zod's names for the types that the forms take: `string`, `number`, `object`. */
export function typesOf(forms: readonly Schema[]): Set<string> {
  return new Set(
    forms.flatMap((form) => {
      if (form instanceof z.ZodLiteral) return [...form.values].map((value) => typeof value);
      const { type } = form._zod.def;
      return type === "enum" ? "string" : type === "record" ? "object" : type;
    }),
  );
}
