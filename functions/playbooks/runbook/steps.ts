import { type Node, nodeRef } from "../../../shared/domain/facts/nodes.ts";
import { podRef } from "../../../shared/domain/facts/workloads.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { cordon, drain, runJob, uncordon } from "../../../shared/domain/steps/maintenance.ts";
import { restartPod } from "../../../shared/domain/steps/objects.ts";
import { restartUnit } from "../../../shared/domain/steps/units.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { podMeets, podsOnNode } from "./conditions.ts";
import type { Pods, Runbook } from "./schema.ts";

/** Of the pods that it selects on the node, those that the preconditions about the same pods found wanting. */
function* restarts({ preconditions }: Runbook, selection: Pods, node: string, now: number): Inquiry<Step[]> {
  const tests = preconditions.flatMap(({ pod }) =>
    pod?.namespace === selection.namespace && pod.selector === selection.selector ? pod : [],
  );
  const chosen = (yield* podsOnNode(selection, node)).filter((pod) =>
    tests.every((test) => podMeets(pod, test, now)),
  );
  return chosen.map((pod) => restartPod({ pod: podRef(pod), node }));
}

/** Every value comes from the runbook or from the cluster, and none from an alert. Empty if a pod to restart is missing. */
export function* stepsFor(runbook: Runbook, node: Node, now: number): Inquiry<Step[]> {
  const { name } = node.metadata;
  const onNode = { node: nodeRef(node) };
  const steps: Step[] = [];
  for (const action of runbook.actions) {
    if (action.restartPod) {
      const own = yield* restarts(runbook, action.restartPod, name, now);
      if (own.length === 0) return [];
      steps.push(...own);
    }
    if (action.restartUnit) steps.push(restartUnit({ node: name, unit: action.restartUnit.name }));
    if ((action.cordon || action.drain) && !steps.some((step) => step.action === cordon.action))
      steps.push(cordon(onNode));
    if (action.drain) steps.push(drain({ ...onNode, ...action.drain }));
    if (action.uncordon) steps.push(uncordon(onNode));
    if (action.runJob) {
      const { timeout, ...job } = action.runJob;
      steps.push(runJob({ ...job, node: name, timeoutSeconds: Math.ceil(timeout / SECOND) }));
    }
  }
  return steps;
}
