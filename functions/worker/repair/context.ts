import { isDeepStrictEqual } from "node:util";
import type { Cluster } from "../../../shared/clients/cluster.ts";
import type { Finding } from "../../../shared/domain/finding.ts";
import type { Repair, StoredIncident } from "../../../shared/domain/incident.ts";
import type { NewEntry } from "../../../shared/domain/journal.ts";
import type { Plan, Step } from "../../../shared/domain/plan.ts";
import type { DiagnosisInput, Playbook } from "../../../shared/domain/playbook.ts";
import type { Policy } from "../../../shared/domain/policy.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { iso, SECOND } from "../../../shared/domain/time.ts";
import { type ActionContext, findAction } from "../action.ts";
import { settingsFor } from "../diagnosis/diagnose.ts";
import { contextFor } from "../diagnosis/examine.ts";
import type { EngineServices } from "../engine-services.ts";
import { type Change, entry, type Patch, transact, type Update } from "../incidents/change.ts";
import type { Work } from "../jobs/work.ts";

/** An incident with a plan, and all that its next stage needs. It is read afresh for each stage. */
export interface RepairContext {
  services: EngineServices;
  work: Work;
  cluster: Cluster;
  policy: Policy;
  incident: StoredIncident;
  finding: Finding;
  plan: Plan;
  /** As diagnosed, with `now` moved on. */
  scene: DiagnosisInput;
}

/** Going on needs the playbook. Turning back does not. */
export type PlaybookRun = RepairContext & { playbook: Playbook };

/** A step of the plan, and its place in it. */
export interface PlacedStep {
  index: number;
  step: Step;
}

/** A person or a diagnosis changed the incident while a stage ran. The stage starts over. */
export class Superseded extends Error {}

const DEFAULT_RETRY_MS = 15 * SECOND;

const stateOf = ({ status, plan, approval, repair }: StoredIncident) =>
  JSON.parse(JSON.stringify([status, plan?.hash, approval, repair])) as unknown;
const isSame = (a: StoredIncident, b: StoredIncident) => a === b || isDeepStrictEqual(stateOf(a), stateOf(b));

export function updateIncident<T>(
  context: RepairContext,
  write: (change: Change, incident: StoredIncident) => Promise<T>,
): Promise<T> {
  return transact(context.services, context.work, async (change) => {
    const incident = await change.tx.incident(context.incident.id);
    if (!incident || !isSame(incident, context.incident)) throw new Superseded();
    const result = await write(change, incident);
    context.incident = change.saved.findLast(({ after }) => after.id === incident.id)?.after ?? incident;
    return result;
  });
}

export async function commit(
  context: RepairContext,
  patch: Patch,
  entries: readonly NewEntry[] = [],
): Promise<void> {
  await updateIncident(context, (change, incident) => change.save(incident, patch, entries));
}

export function deferral(
  incident: StoredIncident,
  now: number,
  waitsFor: string,
  retryInMs = DEFAULT_RETRY_MS,
): Update {
  const summary = `Waiting: ${sentence(waitsFor)}`;
  const patch: Patch = {
    status: "deferred",
    summary,
    wakeAt: iso(now + Math.max(retryInMs, 1)),
    confirmedAt: null,
  };
  const entries = summary === incident.summary ? [] : [entry("deferred", summary)];
  return [patch, entries];
}

export function isOverdue({ deadline }: StoredIncident, now: number): boolean {
  return now >= Date.parse(deadline ?? "");
}

export function progressOf({ incident, plan, scene }: RepairContext): Repair {
  return (
    incident.repair ?? {
      steps: plan.steps.map(() => ({ state: "pending" })),
      startedAt: scene.now,
      setbacks: 0,
    }
  );
}

export function withStep(repair: Repair, index: number, step: Repair["steps"][number]): Repair {
  return { ...repair, steps: repair.steps.with(index, step) };
}

export function playbookContext({ playbook, scene, policy }: PlaybookRun) {
  return contextFor(playbook, scene, settingsFor([playbook], policy));
}

export function actionContext({ incident, cluster, work }: RepairContext, index: number): ActionContext {
  const receipt = incident.repair?.steps[index]?.receipt;
  return { incidentId: incident.id, cluster, kube: cluster.kube, nodes: work.sessions.of(cluster), receipt };
}

export function actionNamed({ plugins }: EngineServices, name: string) {
  const action = findAction(plugins.actions, { action: name });
  if (!action) throw new Error(`This version has no action named ${name}`);
  return action;
}
