import type { Repair } from "../../../shared/domain/incident.ts";
import { iso, MINUTE } from "../../../shared/domain/time.ts";
import { entry, type Update } from "./change.ts";

/** How long an undo may be held up or retried before a person is called. */
export const UNDO_TIMEOUT_MS = 15 * MINUTE;

export type Rollback = NonNullable<Repair["undo"]>;

/** Turns a plan back: a worker stops its Jobs, undoes its steps from the last to the first, and closes the incident. */
export function rollback(repair: Repair, now: number, undo: Rollback): Update {
  const steps = repair.steps.map(({ problem: _earlier, ...progress }) => progress);
  return [
    {
      status: "repairing",
      summary: `Undoing. ${undo.reason}`,
      repair: { ...repair, steps, setbacks: 0, undo },
      wakeAt: null,
      deadline: iso(now + UNDO_TIMEOUT_MS),
    },
    [entry("undo-requested", undo.reason)],
  ];
}

/** A repair that is turned back leaves its fault to a person. A review that is turned back has its workaround again. */
export function endingOf({ reviewOf }: { reviewOf: string | null }): Rollback["ends"] {
  return reviewOf === null ? "escalated" : "undone";
}

export const cutShort = (because: string): string =>
  `The test without the workaround was cut short, because ${because}`;
