import type { Cluster } from "../../shared/clients/cluster.ts";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import type { NodeSession } from "../../shared/clients/node-shell.ts";
import type { StepKind } from "../../shared/domain/plan.ts";

export type Observation =
  { state: "pending" | "applied"; version: string } | { state: "drifted"; reason: string };

/** Not done yet. `version` is what a conditional write is made against. */
export const pending = (version = ""): Observation => ({ state: "pending", version });
export const applied = (version = ""): Observation => ({ state: "applied", version });
/** Neither the old state nor the new: someone else has changed it. */
export const drifted = (reason: string): Observation => ({ state: "drifted", reason });

/** Thrown by `apply` when it must be run again later, as behind a PodDisruptionBudget. The incident is deferred. */
export class NotYet extends Error {
  readonly retryInMs: number;

  constructor(waitsFor: string, retryInMs: number) {
    super(waitsFor);
    this.retryInMs = retryInMs;
  }
}

export interface ActionContext {
  incidentId: string;
  cluster: Cluster;
  kube: KubeWriter;
  nodes: NodeSession;
  /** What `apply` returned. Undefined before that, and when the process died before it was stored. */
  receipt: unknown;
}

export type WriteContext = ActionContext & { version: string };

/** The engine observes first. It applies only what is `pending`, and undoes only what is `applied`. */
export interface Behaviour<Input> {
  /**
   * What happens when an `apply` was begun and its outcome is unknown. A `conditional` or `harmless` step
   * is observed and run again. An `at-most-once` step escalates unless it is observed as `applied`.
   */
  repeat: "conditional" | "harmless" | "at-most-once";
  observe(input: Input, context: ActionContext): Promise<Observation>;
  /** May return a receipt, which is stored. */
  apply(input: Input, context: WriteContext): Promise<unknown>;
  undo?(input: Input, context: WriteContext): Promise<void>;
}

export type Action = Behaviour<unknown> & { name: string };

export function defineAction<Input>(step: StepKind<Input>, behaviour: Behaviour<Input>): Action {
  const { repeat, observe, apply, undo } = behaviour;
  return {
    name: step.action,
    repeat,
    observe: (input, context) => observe(step.input.parse(input), context),
    apply: (input, context) => apply(step.input.parse(input), context),
    ...(undo && { undo: (input, context) => undo(step.input.parse(input), context) }),
  };
}
