import { z } from "zod";

/** A string is a sentence. `code` is commands or settings, whose lines must stay as they are. */
export const AdvicePart = z.union([z.string(), z.object({ code: z.string() })]);
export type AdvicePart = z.infer<typeof AdvicePart>;

export const Advice = z.array(AdvicePart);
export type Advice = z.infer<typeof Advice>;

export const code = (...lines: string[]): AdvicePart => ({ code: lines.join("\n") });

/** What a person is told to do: now, and so that the fault does not return. */
export const AdviceParts = z.object({ instructions: Advice, permanentFix: Advice }).partial();
export type AdviceParts = z.infer<typeof AdviceParts>;

export function linesOf(advice: Advice): string[] {
  return advice.map((part) => (typeof part === "string" ? part : part.code));
}

/** The fields of a finding or a proposal that carry advice: the parts, and the same as plain text. */
export function advise({ instructions, permanentFix }: AdviceParts) {
  return {
    advice: { instructions, permanentFix },
    ...(instructions && { instructions: linesOf(instructions) }),
    ...(permanentFix && { permanentFix: linesOf(permanentFix).join("\n") }),
  };
}
