import { mayBeInPlace, type Repair } from "../../../shared/domain/incident.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { pauseGuard } from "../guards/pause.ts";
import { entry } from "../incidents/change.ts";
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

/** Turns a repair back. It escalates afterwards, unless it was a review, whose workaround then holds again. */
export async function beginUndo(context: RepairContext, reason: string): Promise<void> {
  const ends = context.incident.reviewOf === null ? "escalated" : "undone";
  const repair = { ...progressOf(context), setbacks: 0, undo: { reason, ends } } as const;
  await commit(context, { status: "repairing", summary: `Undoing. ${reason}`, repair, wakeAt: null }, [
    entry("undo-requested", reason),
  ]);
}

function aftermath({ plan }: RepairContext, { steps }: Repair): string {
  const stays = plan.steps.filter((_, index) => mayBeInPlace(steps[index]));
  const undone = steps.some(({ state }) => state === "undone") ? "The earlier state is back." : "";
  if (stays.length === 0) return undone || "Nothing was changed.";
  return `${undone} This cannot be undone: ${stays.map(({ summary }) => summary).join("; ")}.`.trim();
}

/** Takes back the latest step that is still in place, or ends the incident when there is none. */
export async function undoNext(context: RepairContext, undo: NonNullable<Repair["undo"]>): Promise<void> {
  const { services, work, plan } = context;
  const repair = progressOf(context);
  const failed = undo.ends === "escalated";
  const index = repair.steps.findLastIndex(
    (progress, at) => mayBeInPlace(progress) && plan.steps[at]?.undoable,
  );
  const step = plan.steps[index];
  if (!step) return finish(context, undo.ends, `${undo.reason} ${aftermath(context, repair)}`, { failed });

  const stop = (why: string) =>
    finish(context, "escalated", `${undo.reason} "${step.summary}" was not undone. ${why}`, { failed });
  const mark = (state: "undoing" | "undone") => withStep(repair, index, { ...repair.steps[index], state });
  const retryOrStop = async (error: unknown) => {
    if (!(await retryLater(context, progressOf(context), error))) await stop(explain(error));
  };
  const action = actionNamed(services, step.action);
  const seen = await observeStep(context, index, step).catch(retryOrStop);
  if (!seen) return;
  if (seen.state === "drifted") return stop(sentence(seen.reason));

  if (seen.state === "applied") {
    // A pause stops what kubemend undoes by itself, but not what a person asks for, nor the return of a workaround.
    const paused = await updateIncident(context, async (change, incident) => {
      const hold = failed ? await pauseGuard({ change, incident }) : undefined;
      if (hold) await change.save(incident, ...deferral(incident, change.now, hold.waitsFor, hold.retryInMs));
      else {
        const patch = { status: "repairing", repair: mark("undoing"), wakeAt: null } as const;
        await change.save(incident, patch, [entry("undo-intent", step.summary, { index, step })]);
      }
      return hold;
    });
    if (paused) return;
    work.signal.throwIfAborted();
    try {
      await action.undo?.(step.input, { ...actionContext(context, index), version: seen.version });
    } catch (error) {
      return retryOrStop(error);
    }
    services.metrics.steps.inc({ action: step.action, result: "undone" });
  }
  const patch = { repair: { ...mark("undone"), setbacks: 0 }, wakeAt: null };
  return commit(context, patch, [entry("undo-done", step.summary, { index, step })]);
}
