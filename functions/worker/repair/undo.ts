import { type StepProgress, stepsInPlace } from "../../../shared/domain/incident.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import { NotYet } from "../action.ts";
import { undoOf } from "../guards/write.ts";
import { entry, type Update } from "../incidents/change.ts";
import { endingOf, type Rollback, rollback, UNDO_TIMEOUT_MS } from "../incidents/rollback.ts";
import { clear } from "./clearance.ts";
import {
  actionContext,
  actionNamed,
  commit,
  deferral,
  isOverdue,
  type PlacedStep,
  progressOf,
  type RepairContext,
  withStep,
} from "./context.ts";
import { abandon } from "./finish.ts";
import { observeStep } from "./observe.ts";
import { recordOutcome } from "./outcome.ts";
import { explain, retryLater } from "./retry.ts";

type InPlace = PlacedStep & { progress: StepProgress };

export async function beginUndo(
  context: RepairContext,
  reason: string,
  more?: Pick<Rollback, "heldUp" | "keepsChanges">,
): Promise<void> {
  const undo = { reason, ends: endingOf(context.incident), ...more };
  await commit(context, ...rollback(progressOf(context), await context.services.store.now(), undo));
}

function marking(context: RepairContext, { index, progress }: InPlace, change: Partial<StepProgress>) {
  const repair = { ...withStep(progressOf(context), index, { ...progress, ...change }), setbacks: 0 };
  return { status: "repairing", repair, wakeAt: null } as const;
}

function givingUp(context: RepairContext, placed: InPlace, problem: string): Update {
  const { index, step } = placed;
  return [
    marking(context, placed, { problem }),
    [entry("undo-failed", `"${step.summary}" was not undone. ${problem}`, { index, step })],
  ];
}

function waiting(
  context: RepairContext,
  placed: InPlace,
  now: number,
  waitsFor: string,
  retryInMs?: number,
): Update {
  if (!isOverdue(context.incident, now)) return deferral(context.incident, now, waitsFor, retryInMs);
  return givingUp(
    context,
    placed,
    `After ${formatDuration(UNDO_TIMEOUT_MS)} it was still waiting: ${sentence(waitsFor)}`,
  );
}

async function onError(context: RepairContext, placed: InPlace, error: unknown): Promise<undefined> {
  if (error instanceof NotYet)
    await commit(
      context,
      ...waiting(context, placed, await context.services.store.now(), error.message, error.retryInMs),
    );
  else if (!(await retryLater(context, error)))
    await commit(context, ...givingUp(context, placed, explain(error)));
}

async function stopStep(context: RepairContext, placed: InPlace): Promise<void> {
  const { index, step } = placed;
  try {
    await actionNamed(context.services, step.action).stop?.(step.input, actionContext(context, index));
  } catch (error) {
    return onError(context, placed, error);
  }
  await commit(context, marking(context, placed, { stopped: true }), [
    entry("step-stopped", step.summary, { index, step }),
  ]);
}

async function undoStep(context: RepairContext, placed: InPlace): Promise<void> {
  const { services, work } = context;
  const { index, step, progress } = placed;
  const done = [entry("undo-done", step.summary, { index, step })];
  const seen = await observeStep(context, index, step).catch((error: unknown) =>
    onError(context, placed, error),
  );
  if (!seen) return;
  if (seen.state === "drifted") return commit(context, ...givingUp(context, placed, sentence(seen.reason)));
  if (seen.state === "pending") {
    // An intent that never became a write has nothing to take back.
    if (progress.state === "started") return commit(context, marking(context, placed, { state: "pending" }));
    return commit(context, marking(context, placed, { state: "undone" }), done);
  }

  const write = undoOf(context.incident, step);
  const cleared = await clear(context, {
    write,
    steps: [step],
    onHold: (_incident, ...hold) => waiting(context, placed, ...hold),
    intend(change, incident) {
      const repair = withStep(progressOf(context), index, { ...progress, state: "undoing" });
      const intent = entry("undo-intent", step.summary, { index, step });
      return change.save(incident, { status: "repairing", repair, wakeAt: null }, [intent]);
    },
  });
  if (!cleared) return;
  work.signal.throwIfAborted();
  try {
    await actionNamed(services, step.action).undo?.(step.input, {
      ...actionContext(context, index),
      version: seen.version,
    });
  } catch (error) {
    return onError(context, { ...placed, progress: { ...progress, state: "undoing" } }, error);
  }
  services.metrics.steps.inc({ action: step.action, result: "undone" });
  await recordOutcome(context, {
    index,
    write,
    progress: { ...progress, state: "undone" },
    advanced: true,
    entries: done,
  });
}

/** Takes a rollback one step further: first what still runs, then the steps from the last to the first, then the end. */
export async function undoNext(context: RepairContext, undo: Rollback): Promise<void> {
  const { services, incident } = context;
  const inPlace = stepsInPlace(incident);
  const stuck = inPlace.some(({ progress }) => progress.problem);
  const running = inPlace.find(
    ({ step, progress }) =>
      progress.state === "started" && !progress.stopped && actionNamed(services, step.action).stop,
  );
  if (running && !stuck) return stopStep(context, running);

  // A step that stays may rest on the earlier ones, so they stay too. A node is still given back, unless work runs on it.
  const keeps = stuck || undo.keepsChanges;
  const next = inPlace.findLast(
    ({ step, progress }) =>
      step.undoable && !progress.problem && (!keeps || undoOf(incident, step).class === "restores-service"),
  );
  if (next && !running) return undoStep(context, next);

  const halfDone = incident.reviewOf !== null || incident.repair?.appliedAt === undefined;
  const staysHalfDone = halfDone && inPlace.some(({ step }) => step.undo === "impossible");
  const failed = undo.ends === "escalated" && !undo.heldUp;
  return abandon(context, stuck || staysHalfDone ? "escalated" : undo.ends, undo.reason, failed);
}
