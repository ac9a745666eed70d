import { z } from "zod";
import { absent } from "../../../shared/domain/evidence.ts";
import { sysctlName, sysctlSource } from "../../../shared/domain/facts/kernel.ts";
import { type Inquiry, orElse, read } from "../../../shared/domain/inquiry.ts";

/** The line that sets a key at boot: null when there is none, and undefined when the files cannot be read. */
export const Source = z.object({ file: z.string(), value: z.number() }).nullish();
export type Source = z.infer<typeof Source>;

export function* sourceOf(node: string, key: string): Inquiry<Source> {
  const source = yield* orElse(read(sysctlSource({ node, key })), () => undefined);
  return source === absent ? null : source;
}

export function describeSource(key: string, source: Source): string[] {
  if (source === undefined) return [];
  return [
    source
      ? `${source.file} sets ${sysctlName(key)} to ${source.value}.`
      : `No sysctl file sets ${sysctlName(key)}.`,
  ];
}

export function keepAtOne(node: string, key: string, source: Source): string {
  const line = `${sysctlName(key)} = 1`;
  return source?.value === 0
    ? `Change the line in ${source.file} on ${node} to ${line}, and in whatever writes that file.`
    : `Keep ${line} in /etc/sysctl.d of the node image.`;
}
