import { z } from "zod";
import { type StoredIncident, stepsInPlace } from "../../../shared/domain/incident.ts";
import type { Job } from "../../../shared/domain/job.ts";
import { Data } from "../../../shared/domain/json.ts";
import { Leftover } from "../../../shared/domain/overview.ts";
import { Step } from "../../../shared/domain/plan.ts";
import { iso } from "../../../shared/domain/time.ts";
import type { RecordKind, StoreReader, Transaction } from "../../../shared/store/store.ts";
import { type Action, findAction } from "../action.ts";

/** It has its own copy of the step, since it may outlive its incident. */
const Tracked = Leftover.extend({ cluster: z.string(), step: Step, receipt: Data, checkedAt: z.number() });
export type Tracked = z.infer<typeof Tracked>;
export const LEFTOVERS: RecordKind<Tracked> = { name: "leftover", schema: Tracked };

export const FOLLOW_UP = "follow-up";

/** Looks at a cluster's leftovers and taken nodes until none is left. */
export const followUpJob = (cluster: string): Job => ({ kind: FOLLOW_UP, id: cluster });

export async function listLeftovers(store: StoreReader, cluster: string) {
  const found = await store.records.list(LEFTOVERS, { prefix: `${cluster}/` });
  return found.filter(({ value }) => value.cluster === cluster);
}

/** What a repair was meant to change, and was proved to, is no leftover. */
function kindOfChanges({ status, proof, repair }: StoredIncident): Leftover["kind"] | undefined {
  if (status === "mitigated") return "workaround";
  const complete = proof?.result === "passed" && !repair?.undo;
  return (status === "escalated" || status === "no-action") && !complete ? "change" : undefined;
}

/** What the incident's own record says that it has left, by record key. */
export function leftoversOf(incident: StoredIncident | undefined, actions: readonly Action[]) {
  if (!incident) return [];
  const kind = kindOfChanges(incident);
  return stepsInPlace(incident).flatMap(({ index, step, progress: { receipt } }) => {
    const action = findAction(actions, step);
    const declared = action?.describe(step.input);
    const own = declared && action?.leaves?.(step.input, incident.id);
    // What cannot be taken back, such as a deleted image, would never leave the list.
    const left = own ?? (kind && declared?.undoable !== false && { kind, summary: step.summary });
    return left ? { ...left, key: `${incident.target.cluster}/${incident.id}/${index}`, step, receipt } : [];
  });
}

/** Keeps the records in step with a change of an incident. True if it added one. */
export async function trackLeftovers(
  tx: Transaction,
  actions: readonly Action[],
  before: StoredIncident | undefined,
  after: StoredIncident,
): Promise<boolean> {
  const [earlier, current] = [leftoversOf(before, actions), leftoversOf(after, actions)];
  for (const { key } of earlier)
    if (!current.some((left) => left.key === key)) await tx.records.delete(LEFTOVERS, key);

  const added = current.filter(
    ({ key, kind }) => !earlier.some((left) => left.key === key && left.kind === kind),
  );
  const at = Date.parse(after.updatedAt);
  for (const { key, ...left } of added) {
    const origin = { cluster: after.target.cluster, incidentId: after.id, since: iso(at), checkedAt: at };
    await tx.records.put(LEFTOVERS, key, { ...left, ...origin });
  }
  return added.length > 0;
}
