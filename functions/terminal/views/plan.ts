import type { Plan, Step } from "../../../shared/domain/plan.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { planReach, shortHash } from "../../views/wording.ts";
import { heading, paint, paragraph } from "../output.ts";

function printSteps(steps: readonly Pick<Step, "summary" | "change">[]): void {
  for (const [index, { summary, change }] of steps.entries()) {
    paragraph(`  ${index + 1}. `, summary);
    if (!change) continue;
    paragraph(paint("red", "       - "), paint("red", `${change.path}: ${change.from ?? "(unset)"}`));
    paragraph(paint("green", "       + "), paint("green", `${change.path}: ${change.to ?? "(unset)"}`));
  }
}

function printCautions(cautions: readonly string[]): void {
  for (const caution of cautions) paragraph(paint("yellow", "  ! "), caution);
}

export function printPlan(plan: Plan, title = "Fix"): void {
  heading(`${title} (plan ${shortHash(plan.hash)})`);
  printSteps(plan.steps);
  const { facts, cautions } = planReach(plan);
  if (facts) paragraph("  ", facts);
  printCautions(cautions);
}

/** The plan as an undo runs it: last step first, and each change from its new value to its old. */
export function printUndo(plan: Plan): void {
  heading(`To take back (plan ${shortHash(plan.hash)})`);
  printSteps(
    plan.steps
      .toReversed()
      .map(({ summary, change, undoable }) =>
        undoable
          ? { summary: `Undo: ${summary}`, change: change && { ...change, from: change.to, to: change.from } }
          : { summary: `Cannot be undone: ${summary}` },
      ),
  );
  printCautions(plan.cautions.map(sentence));
}
