import type { PlanView, StepView } from "../../views/plan.ts";
import { shortHash } from "../../views/wording.ts";
import { heading, paint, paragraph } from "../output.ts";

function printSteps(title: string, part: { steps: StepView[]; reach?: string; cautions: string[] }): void {
  heading(title);
  for (const [index, { summary, change }] of part.steps.entries()) {
    paragraph(`  ${index + 1}. `, summary);
    if (!change) continue;
    paragraph(paint("red", "       - "), paint("red", `${change.path}: ${change.from}`));
    paragraph(paint("green", "       + "), paint("green", `${change.path}: ${change.to}`));
  }
  if (part.reach) paragraph("  ", part.reach);
  for (const caution of part.cautions) paragraph(paint("yellow", "  ! "), caution);
}

export function printPlan(plan: PlanView, title = "Fix"): void {
  printSteps(`${title} (plan ${shortHash(plan.hash)})`, plan);
}

export function printUndo({ hash, undo }: PlanView): void {
  printSteps(`To take back (plan ${shortHash(hash)})`, undo);
}
