import type { Cluster } from "../../shared/clients/cluster.ts";
import type { KubeWriter } from "../../shared/clients/kube.ts";
import type { NodeSession } from "../../shared/clients/node-shell.ts";
import type { Leftover } from "../../shared/domain/overview.ts";
import { highestRisk, type Plan, raiseTo, type Step, type StepKind } from "../../shared/domain/plan.ts";

export type Observation =
  | { state: "pending" | "partial" | "applied"; version: string }
  | { state: "drifted"; reason: string; afterWrite?: boolean };

/** Not done yet. `version` is what a conditional write is made against. */
export const pending = (version = ""): Observation => ({ state: "pending", version });
/** Some of it is done. `apply` does the rest, and `undo` takes back what there is. */
export const partial = (version = ""): Observation => ({ state: "partial", version });
export const applied = (version = ""): Observation => ({ state: "applied", version });
/** Neither the old state nor the new: someone else has changed it. */
export const drifted = (reason: string): Observation => ({ state: "drifted", reason });
/** The write was made, and someone else has changed its result since. */
export const edited = (reason: string): Observation => ({ state: "drifted", reason, afterWrite: true });

/** Thrown by `apply` or `stop` when it must be run again later, as while a Job runs. The incident is deferred. */
export class NotYet extends Error {
  readonly retryInMs: number;
  /** How far `apply` has got. It is stored, and one that differs from the last counts as progress. */
  readonly receipt: unknown;

  constructor(waitsFor: string, retryInMs: number, receipt?: unknown) {
    super(waitsFor);
    this.retryInMs = retryInMs;
    this.receipt = receipt;
  }
}

/** The step gets no further, as behind a PodDisruptionBudget. After a long time of this, the fault is confirmed anew. */
export class Blocked extends NotYet {}

export interface ActionContext {
  incidentId: string;
  cluster: Cluster;
  kube: KubeWriter;
  nodes: NodeSession;
  /** What `apply` returned, or put in its `NotYet`. Undefined before that, and when the process died before it was stored. */
  receipt: unknown;
}

export type WriteContext = ActionContext & { version: string };

/** The engine observes first. It never applies what is `applied`, and never undoes what is `pending`. */
export interface Behaviour<Input> {
  /**
   * What happens when an `apply` was begun and its outcome is unknown. A `conditional` or `harmless` step
   * is observed and run again. An `at-most-once` step escalates unless it is observed as `applied`.
   */
  repeat: "conditional" | "harmless" | "at-most-once";
  /** `apply` makes one write, so a refusal shows that nothing was written. Any other step stays begun when it fails. */
  atomic?: boolean;
  /** Where there is an `undo`, `pending` must mean that nothing of the step is in place. */
  observe(input: Input, context: ActionContext): Promise<Observation>;
  /** May return a receipt, which is stored. A `conflict` must mean that it wrote nothing. */
  apply(input: Input, context: WriteContext): Promise<unknown>;
  undo?(input: Input, context: WriteContext): Promise<void>;
  /** Stops what `apply` left running, and throws `NotYet` until it has stopped. */
  stop?(input: Input, context: ActionContext): Promise<void>;
  /**
   * Throws what the real write would, and changes nothing: the context's `kube` sends only dry runs.
   * `"apply"` is for an `apply` that writes through that client alone.
   */
  dryRun?: "apply" | ((input: Input, context: ActionContext) => Promise<void>);
  /** What stays in the cluster even when the plan succeeds. It is listed for as long as `observe` finds it. */
  leaves?(input: Input, incidentId: string): Pick<Leftover, "kind" | "summary">;
}

export type Action = Omit<Behaviour<unknown>, "dryRun"> & {
  name: string;
  /** The step as its kind describes it. Undefined if the input is not one of this kind. */
  describe(input: unknown): Step | undefined;
  dryRun?(input: unknown, context: ActionContext): Promise<void>;
};

export function defineAction<Input>(kind: StepKind<Input>, behaviour: Behaviour<Input>): Action {
  const { repeat, atomic, observe, apply, undo, stop, dryRun, leaves } = behaviour;
  const parsing =
    <Context, Result>(run: (input: Input, context: Context) => Result) =>
    (input: unknown, context: Context) =>
      run(kind.input.parse(input), context);
  async function applyIfPending(input: Input, context: ActionContext) {
    const seen = await observe(input, context);
    if (seen.state === "pending") await apply(input, { ...context, version: seen.version });
  }
  return {
    name: kind.action,
    repeat,
    atomic,
    describe(input) {
      const parsed = kind.input.safeParse(input);
      return parsed.success ? kind(parsed.data) : undefined;
    },
    observe: parsing(observe),
    apply: parsing(apply),
    undo: undo && parsing(undo),
    stop: stop && parsing(stop),
    dryRun: dryRun && parsing(dryRun === "apply" ? applyIfPending : dryRun),
    leaves: leaves && parsing(leaves),
  };
}

export function findAction(actions: readonly Action[], { action }: Pick<Step, "action">): Action | undefined {
  return actions.find(({ name }) => name === action);
}

/** The plan with at least the risk, the impact and the undo costs that the kinds of its steps declare. */
export function raisePlan(plan: Plan, actions: readonly Action[]): Plan {
  const steps = plan.steps.map((step) =>
    raiseTo(findAction(actions, step)?.describe(step.input) ?? step, step),
  );
  return { ...plan, steps, risk: highestRisk(plan.risk, ...steps.map(({ risk }) => risk)) };
}
