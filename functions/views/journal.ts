import { z } from "zod";
import { Step } from "../../shared/domain/plan.ts";
import { describeUndo } from "./plan.ts";

const OfStep = z.object({ step: Step.pick({ summary: true, object: true, change: true }) });

/** An undo's entry is stored under the step's own summary, which reads as if the step had run again. */
export function describeEntry({ type, summary, data }: { type: string; summary: string; data?: unknown }) {
  if (type !== "undo-intent" && type !== "undo-done") return summary;
  return describeUndo(OfStep.safeParse(data).data?.step ?? { summary });
}
