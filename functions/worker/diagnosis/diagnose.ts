import type { Fact } from "../../../shared/domain/evidence.ts";
import { type Node, nodes, nodeTarget } from "../../../shared/domain/facts/nodes.ts";
import type { CaseFile } from "../../../shared/domain/incident.ts";
import { attempt } from "../../../shared/domain/inquiry.ts";
import { isInScope, objectNamedBy } from "../../../shared/domain/object-scope.ts";
import type { DiagnosisInput, Playbook } from "../../../shared/domain/playbook.ts";
import type { Policy } from "../../../shared/domain/policy.ts";
import { type Reach, reachOf, type Target } from "../../../shared/domain/target.ts";
import { warnIfTimed } from "./clock-check.ts";
import { examine, type Settings } from "./examine.ts";
import { isAlarm } from "./explain.ts";
import type { Gatherer } from "./gatherer.ts";
import { conclude, type Diagnosis } from "./root-causes.ts";
import { type Leads, sampleNodes, suspectsBeyond } from "./sample.ts";

export interface Question extends Omit<DiagnosisInput, "nodes" | "suspects"> {
  /** The one playbook to run. */
  only?: string;
  leads?: Omit<Leads, "targets">;
}

export interface RecordedDiagnosis extends Diagnosis {
  caseFile: CaseFile;
  /** By name, where the cluster's nodes could be listed. */
  everyNode?: ReadonlyMap<string, Target>;
  listed?: readonly Node[];
  /** Nodes that signals named, and the sample had no room for. */
  passedOver?: string[];
}

type Calls = Pick<DiagnosisInput, "targets" | "signals" | "requested">;

function reachOfAll(targets: readonly Target[]): Reach {
  return targets[0] ? reachOf(targets[0]) : "cluster";
}

export function playbooksFor(playbooks: readonly Playbook[], targets: readonly Target[]): Playbook[] {
  const reach = reachOfAll(targets);
  return playbooks.filter(({ examines }) => examines?.includes(reach) ?? reach === "cluster");
}

/** A playbook about objects runs only on one of its own, and only if a person or an alert that it wants asks for it. */
function isCalledFor(
  { name, target: scope, wants }: Playbook,
  { targets, signals, requested }: Calls,
): boolean {
  if (!scope) return true;
  const object = targets[0]?.object;
  if (!object || !isInScope(scope, object)) return false;
  function callsForIt(signal: Calls["signals"][number]): boolean {
    const named = scope && objectNamedBy(scope, signal.labels);
    try {
      return (
        typeof named === "object" &&
        named.name === object?.name &&
        named.namespace === object.namespace &&
        !!wants?.(signal)
      );
    } catch {
      // That was logged when the signal was placed.
      return false;
    }
  }
  return requested.includes(name) || signals.some(callsForIt);
}

export function playbooksCalledFor(playbooks: readonly Playbook[], calls: Calls): Playbook[] {
  return playbooksFor(playbooks, calls.targets).filter((playbook) => isCalledFor(playbook, calls));
}

export function settingsFor(playbooks: readonly Playbook[], policy: Policy): Settings {
  return Object.fromEntries(playbooks.map(({ name }) => [name, policy.playbook(name).settings]));
}

export async function diagnoseInput(
  gatherer: Gatherer,
  playbooks: readonly Playbook[],
  policy: Policy,
  scene: DiagnosisInput,
  depth?: { closer: boolean },
): Promise<RecordedDiagnosis> {
  const settings = settingsFor(playbooks, policy);
  const isCheap = (fact: Fact) => gatherer.costOf(fact) === "api";
  const found = await gatherer.answer(examine(playbooks, scene, settings, isCheap, depth));
  const diagnosis = conclude(playbooks, scene, settings, found);
  const caseFile = { scene, settings, facts: gatherer.record() };
  const rootCauses = diagnosis.rootCauses.map((rootCause) => warnIfTimed(rootCause, playbooks, caseFile));
  return { ...diagnosis, rootCauses, caseFile };
}

/** A differential diagnosis: every enabled playbook that can examine these targets, over a sample of nodes and any suspects. */
export async function diagnose(
  gatherer: Gatherer,
  playbooks: readonly Playbook[],
  policy: Policy,
  { leads, only, ...question }: Question,
): Promise<RecordedDiagnosis> {
  const { cluster, targets, now } = question;
  const enabled = playbooksCalledFor(playbooks, question).filter(({ name }) => policy.playbook(name).enabled);
  const chosen = enabled.filter(({ name }) => !only || name === only);
  const named = targets.filter(({ kind, address }) => kind === "node" && !address).map(({ name }) => name);
  const listed = reachOfAll(targets) === "cluster" ? await gatherer.answer(attempt(nodes())) : undefined;
  if (listed?.state !== "present")
    return diagnoseInput(gatherer, chosen, policy, { ...question, nodes: named });

  const sample = sampleNodes(listed.value, { hinted: [], known: [], ...leads, targets: named }, now);
  const everyNode = new Map(listed.value.map((node) => [node.metadata.name, nodeTarget(cluster, node)]));
  // A suspect's fault may explain what the sample shows, so a closer look waits for the suspects.
  const first = await diagnoseInput(
    gatherer,
    chosen,
    policy,
    { ...question, nodes: sample },
    { closer: false },
  );
  const suspects = await gatherer.answer(suspectsBeyond(first, enabled));
  // The gatherer keeps what it has read, so the second pass probes only for what the suspects add.
  const wider = { ...question, nodes: [...sample, ...suspects], suspects };
  const closer = chosen.flatMap(({ name, lookCloser }) => (lookCloser ? name : []));
  const isOpen = first.findings.some(
    (one) => closer.includes(one.playbook) && isAlarm(one) && !one.explainedBy,
  );
  const diagnosis =
    suspects.length > 0 || isOpen ? await diagnoseInput(gatherer, chosen, policy, wider) : first;
  const passedOver = leads?.hinted.filter((name) => !wider.nodes.includes(name));
  return { ...diagnosis, everyNode, listed: listed.value, passedOver };
}
