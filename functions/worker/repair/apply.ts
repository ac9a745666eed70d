import { Failure } from "../../../shared/domain/failure.ts";
import type { Repair } from "../../../shared/domain/incident.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { NotYet, type Observation } from "../action.ts";
import { type Change, entry } from "../change.ts";
import { gate } from "../gate.ts";
import type { Census } from "../guards/census.ts";
import type { Hold } from "../guards/guard.ts";
import { checkGuards } from "../guards/guards.ts";
import { noteRepair } from "../guards/history.ts";
import { surveyCluster } from "../guards/stand-downs.ts";
import { gathererFor } from "../jobs/work.ts";
import { confirm, diagnoseAgain, needsConfirming } from "./confirm.ts";
import { observeStep } from "./observe.ts";
import { explain, retryLater } from "./setback.ts";
import {
  actionContext,
  actionNamed,
  amend,
  commit,
  deferral,
  finish,
  progressOf,
  type Ticket,
  withStep,
} from "./ticket.ts";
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
  ticket: Ticket,
  { step }: Next,
  census: Census | undefined,
  pass?: (change: Change, incident: Ticket["incident"]) => Promise<unknown>,
): Promise<boolean> {
  const { shop, plan, policy } = ticket;
  const hold = await amend(ticket, async (change, incident): Promise<Hold | undefined> => {
    const found = await checkGuards(shop.config, { change, incident, plan, step, policy, census });
    if (!found) await pass?.(change, incident);
    else if ("waitsFor" in found)
      await change.save(incident, ...deferral(incident, change.now, found.waitsFor, found.retryInMs));
    return found;
  });
  if (hold && "escalate" in hold) await finish(ticket, "escalated", hold.escalate);
  return hold === undefined;
}

async function survey(ticket: Ticket, { index }: Next) {
  const { shop, work, cluster, incident, finding, plan, policy, scene } = ticket;
  const remaining = plan.steps.slice(index);
  const nodes = [...new Set(remaining.flatMap(({ node }) => node ?? []))];
  const done = plan.steps.filter((_, at) => incident.repair?.steps[at]?.state === "done");
  const context = {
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
  return gathererFor(shop, work, cluster).answer(surveyCluster(shop.parts.standDowns, context));
}

async function observe(ticket: Ticket, { index, step }: Next): Promise<Observation | undefined> {
  try {
    return await observeStep(ticket, index, step);
  } catch (error) {
    const { repair } = ticket.incident;
    const reason = `Could not check before "${step.summary}". ${explain(error)}`;
    if (repair) {
      if (!(await retryLater(ticket, repair, error)))
        await finish(ticket, "escalated", reason, { failed: true });
    } else if (error instanceof Failure && error.kind === "unavailable") {
      await commit(ticket, ...deferral(ticket.incident, ticket.scene.now, explain(error)));
    } else await finish(ticket, "escalated", `${reason} Nothing was changed.`);
    return undefined;
  }
}

async function noteOutcome(ticket: Ticket, next: Next, outcome: Repair["steps"][number], summary: string) {
  const repair = { ...withStep(progressOf(ticket), next.index, outcome), setbacks: 0 };
  await commit(ticket, { status: "repairing", repair, wakeAt: null }, [
    entry("step-done", summary, { ...next, found: outcome.state === "found" }),
  ]);
}

async function onDrift(ticket: Ticket, reason: string): Promise<void> {
  const { incident } = ticket;
  if (hasWritten(progressOf(ticket)))
    return beginUndo(ticket, `The repair was stopped half-way. ${sentence(reason)}`);
  if (incident.reviewOf === null && incident.looks < MOST_LOOKS_AFTER_DRIFT)
    return diagnoseAgain(ticket, sentence(reason));
  return finish(ticket, "escalated", `${sentence(reason)} Nothing was changed.`);
}

async function onApplyError(ticket: Ticket, next: Next, error: unknown): Promise<void> {
  const { index, step } = next;
  const repair = progressOf(ticket);
  const notBegun = withStep(repair, index, { state: "pending" });
  if (error instanceof NotYet) {
    const [patch, entries] = deferral(
      ticket.incident,
      await ticket.shop.store.now(),
      error.message,
      error.retryInMs,
    );
    // It may have done part of its work, so it keeps its place in the budgets.
    const partly = actionNamed(ticket.shop, step.action).repeat !== "at-most-once";
    return commit(ticket, { ...patch, repair: partly ? repair : notBegun }, entries);
  }

  ticket.shop.metrics.steps.inc({ action: step.action, result: "failed" });
  // Only a plain refusal shows that nothing was written.
  const after = error instanceof Failure && error.kind !== "unavailable" ? notBegun : repair;
  const reason = `"${step.summary}" failed. ${explain(error)}`;
  await commit(ticket, { repair: after }, [entry("step-failed", reason, next)]);
  if (!(await retryLater(ticket, after, error))) await beginUndo(ticket, reason);
}

/** Intent, act, outcome. */
async function write(ticket: Ticket, next: Next, version: string, census: Census | undefined): Promise<void> {
  const { shop, work, policy } = ticket;
  const { index, step } = next;
  const repair = withStep(progressOf(ticket), index, { state: "started" });
  const intend = async (change: Change, incident: Ticket["incident"]) => {
    // A step that is looked in on again and again, as a drain is, has its intent on record.
    if (incident.repair?.steps[index]?.state === "started") return;
    const patch = { status: "repairing", summary: sentence(step.summary), repair, wakeAt: null } as const;
    await noteRepair(
      change,
      await change.save(incident, patch, [entry("step-intent", step.summary, next)]),
      policy,
    );
  };
  if (!(await cleared(ticket, next, census, intend))) return;

  work.signal.throwIfAborted();
  const outcome = await actionNamed(shop, step.action)
    .apply(step.input, { ...actionContext(ticket, index), version })
    .then(
      (receipt) => ({ receipt }),
      (error: unknown) => ({ error }),
    );
  if ("error" in outcome) return onApplyError(ticket, next, outcome.error);
  shop.metrics.steps.inc({ action: step.action, result: "applied" });
  return noteOutcome(ticket, next, { state: "done", receipt: outcome.receipt }, step.summary);
}

/** Settles a step whose intent was written and whose outcome was not. False if it is to be run again. */
async function resolveDoubt(ticket: Ticket, next: Next): Promise<boolean> {
  const { step } = next;
  const seen = await observe(ticket, next);
  if (seen?.state === "applied") await noteOutcome(ticket, next, { state: "done" }, step.summary);
  else if (seen && actionNamed(ticket.shop, step.action).repeat === "at-most-once") {
    const summary = `"${step.summary}" was begun, and whether it happened is unknown. It is not safe to repeat: check by hand.`;
    await finish(ticket, "escalated", summary, { failed: true });
  } else if (seen) return false;
  return true;
}

/** Takes the repair one step further, if everything still allows it. */
export async function applyNext(ticket: Ticket): Promise<void> {
  const { incident, plan, policy, scene } = ticket;
  const repair = progressOf(ticket);
  const index = repair.steps.findIndex(({ state }) => state === "pending" || state === "started");
  const step = plan.steps[index];
  if (!step) {
    const summary = "Proving the repair.";
    const patch = { status: "verifying", summary, repair: { ...repair, appliedAt: scene.now } } as const;
    return commit(ticket, patch, [entry("verifying", summary)]);
  }

  const next = { index, step };
  if (repair.steps[index]?.state === "started" && (await resolveDoubt(ticket, next))) return;
  const gated = gate(incident, plan, policy, scene.now);
  if (gated) return commit(ticket, ...gated);
  // The store's guards come first, so that a repair that has to wait costs the cluster nothing.
  if (!(await cleared(ticket, next, undefined))) return;
  const { waitsFor, census } = await survey(ticket, next);
  if (waitsFor) return commit(ticket, ...deferral(ticket.incident, scene.now, waitsFor));
  if (needsConfirming(ticket) && !(await confirm(ticket))) return;

  const seen = await observe(ticket, next);
  if (seen?.state === "pending") await write(ticket, next, seen.version, census);
  if (seen?.state === "drifted") await onDrift(ticket, seen.reason);
  if (seen?.state === "applied") {
    const state = repair.steps[index]?.state === "started" ? "done" : "found";
    await noteOutcome(ticket, next, { state }, `Already so: ${step.summary}`);
  }
}
