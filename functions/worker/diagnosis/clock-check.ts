import type { CaseFile } from "../../../shared/domain/incident.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { examine } from "./examine.ts";
import { answerOffline } from "./offline.ts";
import { conclude, type RootCause } from "./root-causes.ts";

const LATER_MS = 61 * SECOND;

const outline = ({ steps }: Plan) =>
  steps.map(({ action, node, object }) => [action, node, object?.uid]).join();

/**
 * Warns of a user's plan that holds the time, by planning again from the same evidence a minute later.
 * The diagnosis that follows an approval would give another hash, and so void it.
 */
export function warnIfTimed(
  rootCause: RootCause,
  playbooks: readonly Playbook[],
  { scene, settings, facts }: CaseFile,
): RootCause {
  const { key, finding, plan } = rootCause;
  const playbook = playbooks.find(({ name }) => name === finding.playbook);
  if (!plan || !playbook || playbook.causes || playbook.stillHolds) return rootCause;

  const later = { ...scene, now: scene.now + LATER_MS };
  const recorded = new Map(facts.map((fact) => [fact.key, fact.evidence]));
  const { result } = answerOffline(
    examine([playbook], later, settings, () => true),
    (fact) => recorded.get(fact.key),
  );
  const again = conclude([playbook], later, settings, result).rootCauses.find(
    (other) => other.key === key,
  )?.plan;
  if (!again || again.hash === plan.hash || outline(again) !== outline(plan)) return rootCause;

  const caution =
    `No approval of this plan can hold: a step's input changes with the time, and the plan's hash with it. ` +
    `In ${playbook.name}, use a value from the cluster, such as the object's generation, in place of context.now.`;
  return { ...rootCause, plan: { ...plan, cautions: [caution, ...plan.cautions] } };
}
