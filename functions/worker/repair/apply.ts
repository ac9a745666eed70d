import { Failure } from "../../../shared/domain/failure.ts";
import type { Repair } from "../../../shared/domain/incident.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { NotYet, type Observation } from "../action.ts";
import type { Hold } from "../guards/guard.ts";
import { checkGuards } from "../guards/guards.ts";
import { noteRepair } from "../guards/history.ts";
import type { NodeAvailability } from "../guards/node-availability.ts";
import { surveyCluster } from "../guards/stand-downs.ts";
import { type Change, entry } from "../incidents/change.ts";
import { gate } from "../incidents/gate.ts";
import { gathererFor } from "../jobs/work.ts";
import { confirm, diagnoseAgain, needsConfirming } from "./confirm.ts";
import {
  actionContext,
  actionNamed,
  commit,
  deferral,
  finish,
  progressOf,
  type RepairContext,
  updateIncident,
  withStep,
} from "./context.ts";
import { observeStep } from "./observe.ts";
import { explain, retryLater } from "./retry.ts";
import { beginUndo } from "./undo.ts";

/** A value that differs at every look is being fought over. */
const MOST_LOOKS_AFTER_DRIFT = 5;

interface Next {
  index: number;
  step: Step;
}

const hasWritten = ({ steps }: Repair) => steps.some(({ state }) => state === "done" || state === "started");

/** Asks the store's guards. With `pass`, what it writes is in the same transaction as their answer. */
async function cleared(
  context: RepairContext,
  { step }: Next,
  availability: NodeAvailability | undefined,
  pass?: (change: Change, incident: RepairContext["incident"]) => Promise<unknown>,
): Promise<boolean> {
  const { services, plan, policy } = context;
  const hold = await updateIncident(context, async (change, incident): Promise<Hold | undefined> => {
    const found = await checkGuards(services.config, { change, incident, plan, step, policy, availability });
    if (!found) await pass?.(change, incident);
    else if ("waitsFor" in found)
      await change.save(incident, ...deferral(incident, change.now, found.waitsFor, found.retryInMs));
    return found;
  });
  if (hold && "escalate" in hold) await finish(context, "escalated", hold.escalate);
  return hold === undefined;
}

async function survey(context: RepairContext, { index }: Next) {
  const { services, work, cluster, incident, finding, plan, policy, scene } = context;
  const remaining = plan.steps.slice(index);
  const nodes = [...new Set(remaining.flatMap(({ node }) => node ?? []))];
  const done = plan.steps.filter((_, at) => incident.repair?.steps[at]?.state === "done");
  const standDownContext = {
    incidentId: incident.id,
    scene,
    target: incident.target,
    finding,
    plan,
    remaining,
    done,
    nodes,
    policy,
  };
  return gathererFor(services, work, cluster).answer(
    surveyCluster(services.plugins.standDowns, standDownContext),
  );
}

async function observe(context: RepairContext, { index, step }: Next): Promise<Observation | undefined> {
  try {
    return await observeStep(context, index, step);
  } catch (error) {
    const { repair } = context.incident;
    const reason = `Could not check before "${step.summary}". ${explain(error)}`;
    if (repair) {
      if (!(await retryLater(context, repair, error)))
        await finish(context, "escalated", reason, { failed: true });
    } else if (error instanceof Failure && error.kind === "unavailable") {
      await commit(context, ...deferral(context.incident, context.scene.now, explain(error)));
    } else await finish(context, "escalated", `${reason} Nothing was changed.`);
    return undefined;
  }
}

async function noteOutcome(
  context: RepairContext,
  next: Next,
  outcome: Repair["steps"][number],
  summary: string,
) {
  const repair = { ...withStep(progressOf(context), next.index, outcome), setbacks: 0 };
  await commit(context, { status: "repairing", repair, wakeAt: null }, [
    entry("step-done", summary, { ...next, found: outcome.state === "found" }),
  ]);
}

async function onDrift(context: RepairContext, reason: string): Promise<void> {
  const { incident } = context;
  if (hasWritten(progressOf(context)))
    return beginUndo(context, `The repair was stopped half-way. ${sentence(reason)}`);
  if (incident.reviewOf === null && incident.looks < MOST_LOOKS_AFTER_DRIFT)
    return diagnoseAgain(context, sentence(reason));
  return finish(context, "escalated", `${sentence(reason)} Nothing was changed.`);
}

async function onApplyError(context: RepairContext, next: Next, error: unknown): Promise<void> {
  const { index, step } = next;
  const repair = progressOf(context);
  const notBegun = withStep(repair, index, { state: "pending" });
  if (error instanceof NotYet) {
    const [patch, entries] = deferral(
      context.incident,
      await context.services.store.now(),
      error.message,
      error.retryInMs,
    );
    // It may have done part of its work, so it keeps its place in the budgets.
    const partly = actionNamed(context.services, step.action).repeat !== "at-most-once";
    return commit(context, { ...patch, repair: partly ? repair : notBegun }, entries);
  }

  context.services.metrics.steps.inc({ action: step.action, result: "failed" });
  // Only a plain refusal shows that nothing was written.
  const after = error instanceof Failure && error.kind !== "unavailable" ? notBegun : repair;
  const reason = `"${step.summary}" failed. ${explain(error)}`;
  await commit(context, { repair: after }, [entry("step-failed", reason, next)]);
  if (!(await retryLater(context, after, error))) await beginUndo(context, reason);
}

/** Intent, act, outcome. */
async function write(
  context: RepairContext,
  next: Next,
  version: string,
  availability: NodeAvailability | undefined,
): Promise<void> {
  const { services, work, policy } = context;
  const { index, step } = next;
  const repair = withStep(progressOf(context), index, { state: "started" });
  const intend = async (change: Change, incident: RepairContext["incident"]) => {
    // A step that is looked in on again and again, as a drain is, has its intent on record.
    if (incident.repair?.steps[index]?.state === "started") return;
    const patch = { status: "repairing", summary: sentence(step.summary), repair, wakeAt: null } as const;
    await noteRepair(
      change,
      await change.save(incident, patch, [entry("step-intent", step.summary, next)]),
      policy,
    );
  };
  if (!(await cleared(context, next, availability, intend))) return;

  work.signal.throwIfAborted();
  const outcome = await actionNamed(services, step.action)
    .apply(step.input, { ...actionContext(context, index), version })
    .then(
      (receipt) => ({ receipt }),
      (error: unknown) => ({ error }),
    );
  if ("error" in outcome) return onApplyError(context, next, outcome.error);
  services.metrics.steps.inc({ action: step.action, result: "applied" });
  return noteOutcome(context, next, { state: "done", receipt: outcome.receipt }, step.summary);
}

/** Settles a step whose intent was written and whose outcome was not. False if it is to be run again. */
async function resolveDoubt(context: RepairContext, next: Next): Promise<boolean> {
  const { step } = next;
  const seen = await observe(context, next);
  if (seen?.state === "applied") await noteOutcome(context, next, { state: "done" }, step.summary);
  else if (seen && actionNamed(context.services, step.action).repeat === "at-most-once") {
    const summary = `"${step.summary}" was begun, and whether it happened is unknown. It is not safe to repeat: check by hand.`;
    await finish(context, "escalated", summary, { failed: true });
  } else if (seen) return false;
  return true;
}

/** Takes the repair one step further, if everything still allows it. */
export async function applyNext(context: RepairContext): Promise<void> {
  const { incident, plan, policy, scene } = context;
  const repair = progressOf(context);
  const index = repair.steps.findIndex(({ state }) => state === "pending" || state === "started");
  const step = plan.steps[index];
  if (!step) {
    const summary = "Proving the repair.";
    const patch = { status: "verifying", summary, repair: { ...repair, appliedAt: scene.now } } as const;
    return commit(context, patch, [entry("verifying", summary)]);
  }

  const next = { index, step };
  if (repair.steps[index]?.state === "started" && (await resolveDoubt(context, next))) return;
  const gated = gate(incident, plan, policy, scene.now);
  if (gated) return commit(context, ...gated);
  // The store's guards come first, so that a repair that has to wait costs the cluster nothing.
  if (!(await cleared(context, next, undefined))) return;
  const { waitsFor, availability } = await survey(context, next);
  if (waitsFor) return commit(context, ...deferral(context.incident, scene.now, waitsFor));
  if (needsConfirming(context) && !(await confirm(context))) return;

  const seen = await observe(context, next);
  if (seen?.state === "pending") await write(context, next, seen.version, availability);
  if (seen?.state === "drifted") await onDrift(context, seen.reason);
  if (seen?.state === "applied") {
    const state = repair.steps[index]?.state === "started" ? "done" : "found";
    await noteOutcome(context, next, { state }, `Already so: ${step.summary}`);
  }
}
