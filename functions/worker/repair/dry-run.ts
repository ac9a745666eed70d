import { ApiFailure } from "../../../shared/clients/kube/refusal.ts";
import { dryRunOf } from "../../../shared/clients/kube.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { actionContext, actionNamed, type RepairContext } from "./context.ts";
import { explain } from "./retry.ts";

function showsRefusal(error: unknown, first: boolean): boolean {
  // An earlier step may be about to create the namespace or the kind that is missing.
  if (error instanceof ApiFailure && error.status === 404) return first;
  return error instanceof Failure && (error.kind === "denied" || error.kind === "refused");
}

/** Why the API server would refuse a step, if it would. An outage or a conflict is left for the real write to meet. */
export async function dryRun(context: RepairContext, from: number): Promise<string | undefined> {
  for (const [index, step] of [...context.plan.steps.entries()].slice(from)) {
    const real = actionContext(context, index);
    try {
      await actionNamed(context.services, step.action).dryRun?.(step.input, {
        ...real,
        kube: dryRunOf(real.kube),
      });
    } catch (error) {
      if (showsRefusal(error, index === from))
        return `A dry run shows that "${step.summary}" would fail. ${explain(error)}`;
    }
  }
  return undefined;
}
