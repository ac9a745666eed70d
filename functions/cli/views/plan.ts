import type { Plan } from "../../../shared/domain/plan.ts";
import { planReach, shortHash } from "../../reports/wording.ts";
import { heading, paint, paragraph } from "../output.ts";

export function printPlan(plan: Plan, title = "Fix"): void {
  heading(`${title} (plan ${shortHash(plan.hash)})`);
  for (const [index, { summary, change }] of plan.steps.entries()) {
    paragraph(`  ${index + 1}. `, summary);
    if (!change) continue;
    paragraph(paint("red", "       - "), paint("red", `${change.path}: ${change.from ?? "(unset)"}`));
    paragraph(paint("green", "       + "), paint("green", `${change.path}: ${change.to ?? "(unset)"}`));
  }
  const { facts, cautions } = planReach(plan);
  if (facts) paragraph("  ", facts);
  for (const caution of cautions) paragraph(paint("yellow", "  ! "), caution);
}
