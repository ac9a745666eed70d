import { z } from "zod";
import { nodeRef, nodes } from "../../../shared/domain/facts/nodes.ts";
import { fault, healthy, notApplicable, skipped, type Verdict } from "../../../shared/domain/finding.ts";
import { all, type Inquiry, need } from "../../../shared/domain/inquiry.ts";
import { Step } from "../../../shared/domain/plan.ts";
import {
  type DiagnosisInput,
  definePlaybook,
  forEach,
  type Playbook,
} from "../../../shared/domain/playbook.ts";
import { disproved, proved, unproved } from "../../../shared/domain/proof.ts";
import { evaluate, podMeets, podsOnNode } from "./conditions.ts";
import { rightsOf } from "./rights.ts";
import type { Runbook } from "./schema.ts";
import { stepsFor } from "./steps.ts";

const Detail = z.object({ steps: z.array(Step) });
type Detail = z.infer<typeof Detail>;

const MOST_NODES = 5;

function matches({ alert }: Runbook, { name, labels }: DiagnosisInput["signals"][number]): boolean {
  return (
    name === alert.name && Object.entries(alert.labels).every(([label, value]) => labels[label] === value)
  );
}

/** The nodes that the alerts or a person named. Where they name none, those whose pods meet a precondition. */
function* nodesToExamine(runbook: Runbook, scene: DiagnosisInput): Inquiry<string[] | undefined> {
  const alerts = scene.signals.filter((signal) => matches(runbook, signal));
  const askedFor = scene.requested.includes(runbook.name) ? scene.targets : [];
  const named = [
    ...alerts.map(({ node }) => node),
    ...askedFor.map(({ kind, name }) => (kind === "node" ? name : undefined)),
  ];
  if (named.length === 0) return undefined;

  const test = runbook.preconditions.find(({ pod }) => pod)?.pod;
  const pods = test && named.includes(undefined) ? yield* podsOnNode(test) : [];
  const found = pods.flatMap((pod) => (test && podMeets(pod, test, scene.now) ? pod.spec.nodeName : []));
  return [...new Set([...named, ...found.sort()])].filter((name) => name !== undefined).slice(0, MOST_NODES);
}

function* examineNode(runbook: Runbook, name: string, now: number): Inquiry<Verdict<Detail>> {
  const node = (yield* need(nodes())).find(({ metadata }) => metadata.name === name);
  if (!node) return notApplicable(`There is no node ${name}`);

  const evidence: string[] = [];
  // In order, so a precondition that the API can answer spares a probe pod.
  for (const precondition of runbook.preconditions) {
    const { holds, seen } = yield* evaluate(precondition, node, now, "some");
    evidence.push(seen);
    if (!holds) return healthy(`A precondition does not hold. ${seen}`, { evidence });
  }
  const detail = { steps: yield* stepsFor(runbook, node, now) };
  return fault(runbook.name, {
    subject: nodeRef(node),
    summary: `${runbook.title}, on ${name}`,
    evidence,
    detail,
  });
}

/** A YAML runbook, as a playbook like any other. */
export function runbookPlaybook(runbook: Runbook): Playbook {
  const { name, title, risk, ends, permanentFix } = runbook;
  return definePlaybook({
    name,
    title,
    detail: Detail,
    rights: rightsOf(runbook),
    wants: (signal) => matches(runbook, signal),
    *diagnose(scene) {
      const names = yield* nodesToExamine(runbook, scene);
      if (!names) return skipped(`No ${runbook.alert.name} alert is firing`);
      if (names.length === 0) return healthy("No node was named, and no pod meets the preconditions");
      return yield* forEach(names, (node) => examineNode(runbook, node, scene.now));
    },
    plan: ({ detail: { steps } }) =>
      steps.length > 0
        ? { steps, risk, ends, permanentFix }
        : {
            permanentFix,
            instructions: [
              "The runbook's restartPod selects no pod on this node, so none of its actions were run.",
            ],
          },
    *verify({ subject }, { now }) {
      const node = (yield* need(nodes())).find(({ metadata }) => metadata.uid === subject.uid);
      if (!node) return unproved(`Node ${subject.name} is gone`);
      const readings = yield* all(runbook.check.map((condition) => evaluate(condition, node, now, "every")));
      const evidence = readings.map(({ seen }) => seen);
      const failing = readings.find(({ holds }) => !holds);
      return failing ? disproved(failing.seen, { evidence }) : proved(evidence.join(" "));
    },
    proofTimeMs: () => runbook.within,
  });
}
