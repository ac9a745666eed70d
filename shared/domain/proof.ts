import { z } from "zod";
import { Finding } from "./finding.ts";
import { Data } from "./json.ts";

export const Proof = Finding.pick({ evidence: true, paths: true }).extend({
  result: z.enum(["passed", "failed", "unknown"]),
  summary: z.string(),
  /** On `failed`: waiting cannot change it, so the repair is undone at once. */
  final: z.boolean().optional(),
  retryInMs: z.number().optional(),
  /** The next attempt needs probe pods that were made after the repair. */
  newPods: z.boolean().optional(),
  /** Handed to the next attempt. */
  memo: Data.optional(),
});
export type Proof = z.infer<typeof Proof>;

type Notes = Pick<Proof, "evidence" | "paths">;
type Retry = Pick<Proof, "retryInMs" | "newPods" | "memo">;

export function proved(summary: string, notes?: Notes): Proof {
  return { result: "passed", summary, ...notes };
}

/** Measured, and still broken. It is measured again until the proof's time is up, and then undone. */
export function disproved(summary: string, notes?: Notes & Retry & { final?: boolean }): Proof {
  return { result: "failed", summary, ...notes };
}

/** Not measurable yet, as during a quiet period. If it stays so, the incident escalates with no undo. */
export function unproved(summary: string, notes?: Notes & Retry): Proof {
  return { result: "unknown", summary, ...notes };
}
