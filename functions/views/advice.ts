import { z } from "zod";
import { type Advice, linesOf } from "../../shared/domain/advice.ts";
import type { Finding } from "../../shared/domain/finding.ts";

/** `text` came untyped, so it may mix sentences and commands. It is shown with its lines as they are. */
export const Passage = z.object({ kind: z.enum(["sentence", "code", "text"]), text: z.string() });
export type Passage = z.infer<typeof Passage>;

export function passagesOf(parts: Advice = [], texts: string[] = []): Passage[] {
  // A plan's fix may have replaced the one that the parts spell out.
  if (texts.length > 0 && texts.join("\n") !== linesOf(parts).join("\n"))
    return texts.map((text) => ({ kind: "text", text }));
  return parts.map((part) =>
    typeof part === "string" ? { kind: "sentence", text: part } : { kind: "code", text: part.code },
  );
}

export function adviceView(found: Pick<Finding, "advice" | "instructions" | "permanentFix">) {
  return {
    instructions: passagesOf(found.advice?.instructions, found.instructions),
    permanentFix: passagesOf(found.advice?.permanentFix, found.permanentFix ? [found.permanentFix] : []),
  };
}
