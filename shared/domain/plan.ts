import { z } from "zod";
import type { AdviceParts } from "./advice.ts";
import { Data } from "./json.ts";
import { ObjectRef } from "./target.ts";

/** How far a step reaches, for the guards and for whoever approves it. */
const Impact = z.object({
  summary: z.string(),
  /** The node that it works on. It counts against the budgets. */
  node: z.string().optional(),
  /** The object that it writes. */
  object: ObjectRef.optional(),
  /** It takes its node, or the node's workloads, out of service for a while. */
  disruptive: z.boolean().optional(),
  /** Values as they are shown. `null` is unset. */
  change: z.object({ path: z.string(), from: z.string().nullable(), to: z.string().nullable() }).optional(),
});
type Impact = z.infer<typeof Impact>;

export const Step = Impact.extend({ action: z.string(), input: Data, undoable: z.boolean() });
export type Step = z.infer<typeof Step>;

export interface StepKind<Input = unknown> {
  (input: Input): Step;
  action: string;
  input: z.ZodType<Input>;
}

/**
 * Describes a kind of step. The plan's hash covers `input`, so that holds UIDs and old and new values,
 * and never a time or a resourceVersion.
 */
export function defineStep<Input>(spec: {
  name: string;
  input: z.ZodType<Input>;
  undoable: boolean;
  describe(input: Input): Impact;
}): StepKind<Input> {
  const { name: action, undoable } = spec;
  const make = (raw: Input): Step => {
    const input = spec.input.parse(raw);
    return { action, ...spec.describe(input), input, undoable };
  };
  return Object.assign(make, { action, input: spec.input });
}

export const Plan = z.object({
  hash: z.string(),
  steps: z.array(Step).min(1),
  /** `harmless` goes on through a stand-down. `approve` needs a person even in `auto` mode. */
  risk: z.enum(["harmless", "safe", "approve"]),
  /** The status once the proof passes. `escalated` is for a step that helps, and leaves work for a person. */
  ends: z.enum(["repaired", "mitigated", "escalated"]),
  permanentFix: z.string(),
  /** What the approver should know: how far it reaches, what an undo brings back. */
  cautions: z.array(z.string()),
  /** If the fault returns, someone or something wants it so: escalate, and do not repeat the repair. */
  once: z.boolean().optional(),
  /** When to test whether a workaround is still needed. */
  reviewAfterMs: z.number().optional(),
});
export type Plan = z.infer<typeof Plan>;

/** What a playbook proposes for a fault. With no steps, the fault is escalated with the instructions. */
export type Proposal = { permanentFix: string; instructions?: string[]; advice?: AdviceParts } & (
  | { steps?: undefined }
  | (Pick<Plan, "steps" | "risk"> & Partial<Pick<Plan, "ends" | "cautions" | "once" | "reviewAfterMs">>)
);
