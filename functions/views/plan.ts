import type { Plan, Step } from "../../shared/domain/plan.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { clip, count, listOf, sentence } from "../../shared/domain/text.ts";
import { unique } from "./group-by.ts";

export interface StepView {
  summary: string;
  /** In an undo: the step cannot be taken back. */
  stays?: boolean;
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

/** What taking a step back does. */
export function describeUndo({
  summary,
  object,
  change,
}: Pick<Step, "summary" | "object" | "change">): string {
  if (!change || !object) return `Take back "${summary}"`;
  const { path, from } = change;
  const where = describeSubject(object);
  return from === null
    ? `Unset ${path} again on ${where}`
    : `Put ${path} back to ${clip(from, 80)} on ${where}`;
}

const shownChange = ({ change }: Step) =>
  change && { path: change.path, from: change.from ?? "(unset)", to: change.to ?? "(unset)" };

export function planView(plan: Plan) {
  const { reach, cautions } = reachOf(plan);
  const own = plan.cautions.map(sentence);
  const steps = plan.steps.map((step) => ({
    summary: step.summary,
    undoable: step.undoable,
    change: shownChange(step),
  }));
  /** Last step first, and each change from its new value to its old. A node that was given back stays in service. */
  const undoSteps = plan.steps
    .filter(({ returnsNode }) => !returnsNode)
    .toReversed()
    .map((step): StepView => {
      if (!step.undoable) return { summary: `Cannot be undone: ${step.summary}`, stays: true };
      const change = shownChange(step);
      return {
        summary: describeUndo(step),
        change: change && { ...change, from: change.to, to: change.from },
      };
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
