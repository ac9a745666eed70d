import type { Plan } from "../../shared/domain/plan.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { count, listOf, sentence } from "../../shared/domain/text.ts";
import { unique } from "./group-by.ts";

export interface StepView {
  summary: string;
  change?: { path: string; from: string; to: string };
}

const DISRUPTIVE_UNDO = "An undo takes a node out of service, and waits for the same limits as a repair.";
const undoDisrupts = (steps: Plan["steps"]) => steps.some(({ undo }) => undo === "disruptive");

/** The plain facts of how far a plan reaches, and what should make its approver think twice. */
function reachOf({ steps, ends, risk }: Plan) {
  const nodes = unique(steps.flatMap(({ node }) => node ?? []));
  const objects = unique(steps.flatMap(({ object }) => (object ? describeSubject(object) : [])));
  const [facts, cautions]: [string[], string[]] = [[], []];

  if (steps.some(({ disruptive }) => disruptive))
    cautions.push("It takes a node or its workloads out of service.");
  else facts.push("Takes no node out of service.");

  const lasting = steps.filter(({ undoable, returnsNode }) => !undoable && !returnsNode).length;
  if (lasting === 0) facts.push("Can be undone.");
  else if (risk === "harmless") facts.push("Harmless, with nothing to undo.");
  else cautions.push(lasting === steps.length ? "It cannot be undone." : "It can be undone only in part.");

  const oneWay = steps.filter(({ undo }) => undo === "impossible").map(({ summary }) => summary);
  if (oneWay.length > 0 && lasting < steps.length) cautions.push(`This is one-way: ${listOf(oneWay, 3)}.`);
  if (undoDisrupts(steps)) cautions.push(DISRUPTIVE_UNDO);

  if (ends === "mitigated") cautions.push("It is a workaround: the cause remains.");
  if (ends === "escalated") cautions.push("It helps, and leaves work for a person.");

  // Names come last, since a chat may cut long ones.
  if (objects.length > 0) facts.push(`Changes ${listOf(objects, 3)}.`);
  if (nodes.length > 0) facts.push(`Works on ${count(nodes.length, "node")}: ${listOf(nodes)}.`);
  return { reach: facts.join(" "), cautions };
}

export function planView(plan: Plan) {
  const { reach, cautions } = reachOf(plan);
  const own = plan.cautions.map(sentence);
  const steps = plan.steps.map(({ summary, change, undoable }) => ({
    summary,
    undoable,
    change: change && { path: change.path, from: change.from ?? "(unset)", to: change.to ?? "(unset)" },
  }));
  /** Last step first, and each change from its new value to its old. */
  const undoSteps = steps.toReversed().map(({ summary, change, undoable }): StepView => {
    if (!undoable) return { summary: `Cannot be undone: ${summary}` };
    return { summary: `Undo: ${summary}`, change: change && { ...change, from: change.to, to: change.from } };
  });
  const { hash, risk } = plan;
  return {
    hash,
    risk,
    steps,
    reach,
    cautions: [...cautions, ...own],
    undo: { steps: undoSteps, cautions: undoDisrupts(plan.steps) ? [DISRUPTIVE_UNDO, ...own] : own },
  };
}
export type PlanView = ReturnType<typeof planView>;

export function describeStep({ summary, change }: StepView): string {
  return change ? `${summary} (${change.path}: ${change.from} → ${change.to})` : summary;
}
