import { isDeepStrictEqual } from "node:util";
import { Failure } from "../../../shared/domain/failure.ts";
import { hasWritten, type StepProgress, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { Blocked, NotYet, type Observation } from "../action.ts";
import { noteRepair } from "../guards/history.ts";
import { writeOf } from "../guards/write.ts";
import { type Change, entry } from "../incidents/change.ts";
import { gate, modeOf, whyOnlyObserved } from "../incidents/gate.ts";
import { cutShort, rollback } from "../incidents/rollback.ts";
import { type Clearance, clear } from "./clearance.ts";
import { confirm, diagnoseAgain, needsConfirming, stopHalfWay } from "./confirm.ts";
import {
  actionContext,
  actionNamed,
  commit,
  deferral,
  isOverdue,
  type PlacedStep,
  type PlaybookRun,
  progressOf,
  type RepairContext,
  withStep,
} from "./context.ts";
import { withDeadline } from "./deadline.ts";
import { dryRun } from "./dry-run.ts";
import { abandon } from "./finish.ts";
import { observeStep } from "./observe.ts";
import { recordOutcome } from "./outcome.ts";
import { explain, retryLater } from "./retry.ts";
import { beginUndo } from "./undo.ts";

/** A value that differs at every look is being fought over. */
const MOST_LOOKS_AFTER_DRIFT = 5;

/** A node that cannot be given back says nothing against the changes before, which may have cured the fault. */
function turnBack(context: PlaybookRun, step: Step, reason: string): Promise<void> {
  return step.returnsNode ? stopHalfWay(context, reason) : beginUndo(context, reason);
}

function clearanceFor(context: RepairContext, { index, step }: PlacedStep): Clearance {
  return {
    write: writeOf(context.plan, step),
    steps: context.plan.steps.slice(index),
    // A review does not wait with its workaround half out.
    onHold: (incident, now, waitsFor, retryInMs) =>
      incident.reviewOf !== null && hasWritten(incident)
        ? rollback(progressOf(context), now, { reason: cutShort(sentence(waitsFor)), ends: "undone" })
        : deferral(incident, now, waitsFor, retryInMs),
  };
}

async function observe(context: PlaybookRun, { index, step }: PlacedStep): Promise<Observation | undefined> {
  const { incident, scene } = context;
  try {
    return await observeStep(context, index, step);
  } catch (error) {
    const reason = `Could not check before "${step.summary}". ${explain(error)}`;
    if (hasWritten(incident)) {
      if (!(await retryLater(context, error))) await turnBack(context, step, reason);
    } else if (error instanceof Failure && error.kind === "unavailable")
      await commit(context, ...deferral(incident, scene.now, explain(error)));
    else await abandon(context, "escalated", reason);
    return undefined;
  }
}

/** The step needs no write now: an earlier one took effect, or it was so already. */
async function noteSettled(context: RepairContext, next: PlacedStep, state: "done" | "found"): Promise<void> {
  const repair = { ...withStep(progressOf(context), next.index, { state }), setbacks: 0 };
  const found = state === "found";
  const patch = found ? { repair } : withDeadline(context, repair, context.scene.now);
  await commit(context, { status: "repairing", ...patch, wakeAt: null }, [
    entry("step-done", `${found ? "Already so: " : ""}${next.step.summary}`, { ...next, found }),
  ]);
}

async function onDrift(context: PlaybookRun, step: Step, begun: boolean, reason: string): Promise<void> {
  const { incident } = context;
  const halfWay = `The repair was stopped half-way. ${sentence(reason)}`;
  if (hasWritten(incident)) return begun ? turnBack(context, step, halfWay) : stopHalfWay(context, halfWay);
  if (incident.reviewOf === null && incident.looks < MOST_LOOKS_AFTER_DRIFT)
    return diagnoseAgain(context, sentence(reason));
  return abandon(context, "escalated", sentence(reason));
}

/** A step stays begun, unless the error shows that this attempt wrote nothing and there was no attempt before. */
async function onApplyError(
  context: PlaybookRun,
  next: PlacedStep,
  before: StepProgress,
  error: unknown,
): Promise<void> {
  const { services, plan } = context;
  const { index, step } = next;
  const { atomic, repeat } = actionNamed(services, step.action);
  const wroteNothing =
    error instanceof Failure
      ? error.kind === "conflict" || (atomic && error.kind !== "unavailable")
      : error instanceof NotYet && repeat === "at-most-once";
  const receipt = (error instanceof NotYet ? error.receipt : undefined) ?? before.receipt;
  const outcome = {
    index,
    write: writeOf(plan, step),
    progress: wroteNothing ? before : ({ state: "started", receipt } as const),
  };
  if (error instanceof NotYet) {
    const progressed = !isDeepStrictEqual(receipt, before.receipt);
    await recordOutcome(context, {
      ...outcome,
      progressed,
      advanced: progressed || !(error instanceof Blocked),
    });
    return commit(
      context,
      ...deferral(context.incident, await services.store.now(), error.message, error.retryInMs),
    );
  }

  services.metrics.steps.inc({ action: step.action, result: "failed" });
  const reason = `"${step.summary}" failed. ${explain(error)}`;
  await recordOutcome(context, {
    ...outcome,
    advanced: false,
    entries: [entry("step-failed", reason, next)],
  });
  if (!(await retryLater(context, error))) await turnBack(context, step, reason);
}

/** Intent, act, outcome. */
async function write(
  context: PlaybookRun,
  next: PlacedStep,
  before: StepProgress,
  version: string,
): Promise<void> {
  const { services, work, plan, policy } = context;
  const { index, step } = next;
  async function intend(change: Change, incident: StoredIncident) {
    // A step that is looked in on again and again, as a drain is, has its intent on record.
    if (before.state === "started") return;
    const repair = withStep(progressOf(context), index, { state: "started" });
    const begun = { ...repair, startedAt: change.now, activeAt: change.now, mustEndBy: undefined };
    const patch = {
      status: "repairing",
      summary: sentence(step.summary),
      wakeAt: null,
      ...(hasWritten(incident) ? { repair } : withDeadline(context, begun, change.now)),
    } as const;
    await noteRepair(
      change,
      await change.save(incident, patch, [entry("step-intent", step.summary, next)]),
      policy,
    );
  }
  if (!(await clear(context, { ...clearanceFor(context, next), intend }))) return;

  work.signal.throwIfAborted();
  let receipt: unknown;
  try {
    receipt = await actionNamed(services, step.action).apply(step.input, {
      ...actionContext(context, index),
      version,
    });
  } catch (error) {
    return onApplyError(context, next, before, error);
  }
  services.metrics.steps.inc({ action: step.action, result: "applied" });
  await recordOutcome(context, {
    index,
    write: writeOf(plan, step),
    progress: { state: "done", receipt },
    advanced: true,
    progressed: true,
    entries: [entry("step-done", step.summary, { ...next, found: false })],
  });
  if (context.incident.wakeAt !== null) await commit(context, { status: "repairing", wakeAt: null });
}

/** Settles a step whose intent was written and whose outcome was not. False if it is to be run again. */
async function resolveDoubt(context: PlaybookRun, next: PlacedStep): Promise<boolean> {
  const { step } = next;
  const seen = await observe(context, next);
  if (!seen) return true;
  if (seen.state === "applied" || (seen.state === "drifted" && seen.afterWrite))
    await noteSettled(context, next, "done");
  else if (actionNamed(context.services, step.action).repeat === "at-most-once") {
    const reason = `"${step.summary}" was begun, and whether it happened is unknown. It is not safe to repeat: check by hand.`;
    await abandon(context, "escalated", reason, true);
  } else return false;
  return true;
}

/** The deadline, the gate, a recent reason and the dry run. False if one of them has stopped the plan, or made it wait. */
async function mayGoOn(context: PlaybookRun, next: PlacedStep): Promise<boolean> {
  const { incident, plan, policy, scene } = context;
  if (isOverdue(incident, scene.now)) {
    const reason = `The plan ran out of time at "${next.step.summary}". ${incident.status === "repairing" ? "" : incident.summary}`;
    await stopHalfWay(context, reason.trim());
    return false;
  }
  const why = hasWritten(incident) && whyOnlyObserved(incident, policy);
  if (why) {
    await stopHalfWay(context, `The rest of the plan was not run, because ${why}.`);
    return false;
  }
  // Watching a Job that has been created writes nothing, so it needs no approval.
  const watching =
    actionNamed(context.services, next.step.action).stop && incident.repair?.steps[next.index]?.receipt;
  const gated = !watching && gate(incident, plan, policy, scene.now);
  if (gated) {
    await commit(context, ...gated);
    return false;
  }
  // A diagnosis may start pods, so it is not repeated for a plan that is still held back.
  if (
    needsConfirming(context) &&
    !((await clear(context, clearanceFor(context, next))) && (await confirm(context)))
  )
    return false;

  const refusal =
    !hasWritten(incident) && modeOf(incident, policy).dryRun && (await dryRun(context, next.index));
  if (refusal) await abandon(context, "escalated", refusal);
  return !refusal;
}

/** Takes the repair one step further, if everything still allows it. */
export async function applyNext(context: PlaybookRun): Promise<void> {
  const repair = progressOf(context);
  const index = repair.steps.findIndex(({ state }) => state === "pending" || state === "started");
  const [step, progress] = [context.plan.steps[index], repair.steps[index]];
  if (!step || !progress) {
    const summary = "Proving the repair.";
    const patch = {
      status: "verifying",
      summary,
      repair: { ...repair, appliedAt: context.scene.now },
    } as const;
    return commit(context, patch, [entry("verifying", summary)]);
  }

  const next = { index, step };
  const begun = progress.state === "started";
  if (begun && (await resolveDoubt(context, next))) return;
  if (!step.returnsNode && !(await mayGoOn(context, next))) return;

  const seen = await observe(context, next);
  if (seen?.state === "drifted") await onDrift(context, step, begun, seen.reason);
  else if (seen?.state === "applied") await noteSettled(context, next, begun ? "done" : "found");
  else if (seen) await write(context, next, progress, seen.version);
}
