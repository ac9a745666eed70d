import type { Finding } from "./finding.ts";
import type { Inquiry } from "./inquiry.ts";
import type { Plan, Step } from "./plan.ts";
import type { DiagnosisInput } from "./playbook.ts";
import type { Policy } from "./policy.ts";
import type { Target } from "./target.ts";

export const HANDS_OFF = "kubemend.io/hands-off";

/** Whether that annotation's value tells kubemend to keep off. */
export const optsOut = (value: unknown): boolean => typeof value === "string" && value !== "false";

/** What a write is for, which decides what may hold it back. */
export type WriteClass =
  | "repair"
  | "harmless"
  | "disruptive-undo"
  | "automatic-undo"
  | "requested-undo"
  /** It gives a node back, or puts a workaround back. */
  | "restores-service";

export interface StandDownContext {
  incidentId: string;
  scene: DiagnosisInput;
  target: Target;
  finding: Finding;
  plan: Plan;
  /** The steps still to run, the next one first. For an undo, the step that is taken back. */
  remaining: Step[];
  /** The steps that have run. What they caused, such as a cordon, is ours and no reason to stand down. */
  done: Step[];
  /** The nodes that the remaining steps work on. */
  nodes: string[];
  policy: Policy;
}

/**
 * A reason, read from the cluster, not to repair now. It is asked before each step.
 * One that meets a failed probe defers too.
 */
export interface StandDown {
  name: string;
  /** Every stand-down stops a repair and a disruptive undo. */
  alsoStops?: readonly Exclude<WriteClass, "restores-service">[];
  /** What the repair waits for, as a clause: "kured is rebooting n2". */
  check(context: StandDownContext): Inquiry<string | undefined>;
}
