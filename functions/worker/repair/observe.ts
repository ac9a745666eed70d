import { z } from "zod";
import { absent } from "../../../shared/domain/evidence.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { drifted, type Observation } from "../action.ts";
import { actionContext, actionNamed, type RepairContext } from "./context.ts";

const Identity = z.object({ metadata: z.object({ uid: z.string() }) });

/** The step's present state. No action has to check for itself that its node is still the one that was diagnosed. */
export async function observeStep(context: RepairContext, index: number, step: Step): Promise<Observation> {
  const { node: name } = step;
  const uid = name === undefined ? undefined : context.incident.nodeUids[name];
  if (name !== undefined && uid !== undefined) {
    const live = await context.cluster.kube.get({ groups: [""], plural: "nodes" }, { name }, Identity);
    if (live === absent) return drifted(`Node ${name} is gone`);
    if (live.metadata.uid !== uid) return drifted(`Node ${name} has been deleted and made anew`);
  }
  return actionNamed(context.services, step.action).observe(step.input, actionContext(context, index));
}
