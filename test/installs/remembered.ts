// A playbook is pure: the same evidence gives the same verdicts. Tens of thousands of diagnoses that differ in one
// fact are affordable only if each playbook runs once for each course of evidence that it meets.
import { contextFor } from "../../functions/worker/diagnosis/examine.ts";
import { given, orElse } from "../../shared/domain/inquiry.ts";
import { unsureFor } from "../../shared/domain/playbook.ts";

/** A tree: each step names a fact, and leads on by its evidence. Evidence is compared by identity. */
interface Step {
  fact?: object;
  next?: Map<object | undefined, Step>;
  /** At the end of a course: a playbook for the engine to run, with any facts that it waits for, or else `quiet`. */
  end?: { playbook?: object; wanted?: object[]; settles?: boolean; quiet?: object[] };
}

/** Such a verdict explains nothing and leads to no plan, so the engine need not see it. */
const isQuiet = ({ verdict }) => verdict === "healthy" || verdict === "not-applicable";

/** After such a verdict the engine may leave other playbooks unfinished. */
const isSettled = ({ verdict, about }) => !about && (verdict === "fault" || verdict === "expected");

function learn(root: Step, playbook, context, known) {
  const seen = new Set();
  let step = root;
  function noting(fact) {
    const evidence = known(fact);
    if (seen.has(fact.key)) return evidence;
    seen.add(fact.key);
    step.fact = fact;
    step.next ??= new Map();
    if (!step.next.has(evidence)) step.next.set(evidence, {});
    step = step.next.get(evidence);
    return evidence;
  }
  const inquiry = orElse(playbook.diagnose(context), unsureFor);
  let state = inquiry.next();
  while (!state.done && (state.value.length === 0 || state.value.some(noting))) state = inquiry.next(noting);
  const verdicts = [state.value].flat();
  if (!state.done) step.end = { playbook, wanted: state.value };
  else if (verdicts.every(isQuiet))
    step.end = { quiet: verdicts.map((one) => ({ ...one, playbook: playbook.name })) };
  else
    step.end = {
      playbook: { ...playbook, diagnose: () => given(verdicts) },
      settles: verdicts.some(isSettled),
    };
  return step.end;
}

/** For one scene and its settings. Its function gives the end of each playbook over the evidence that is known. */
export function remembering(playbooks, scene, settings) {
  const trees = playbooks.map((playbook) => ({
    playbook,
    root: {},
    context: contextFor(playbook, scene, settings),
  }));
  return (known) =>
    trees.map(({ playbook, root, context }) => {
      let step: Step | undefined = root;
      while (step?.fact) step = step.next.get(known(step.fact));
      return step?.end ?? learn(root, playbook, context, known);
    });
}
