import { randomUUID } from "node:crypto";
import { z } from "zod";
import { leadFinding, type StoredIncident } from "../../shared/domain/incident.ts";
import type { NewEntry } from "../../shared/domain/journal.ts";
import { digest } from "../../shared/domain/json.ts";
import type { Pause } from "../../shared/domain/overview.ts";
import { Step } from "../../shared/domain/plan.ts";
import type { ObjectRef } from "../../shared/domain/target.ts";
import { iso, MINUTE } from "../../shared/domain/time.ts";
import { scrubber, summarize } from "../chatops/incident-summary.ts";
import { entryRoom } from "../views/journal.ts";
import { listPauses } from "../worker/pauses.ts";
import type { IncidentChange, Observer } from "../worker/plugins.ts";
import {
  announcements,
  doubts,
  keyIn,
  LONG_LIVED,
  lastPlaces,
  noticeJob,
  outbox,
  UNSENT,
} from "./records.ts";
import { endsEscalation, faultIsGone, hasMoved, type Notice, type Route } from "./route.ts";

const FinishedStep = z.object({
  type: z.enum(["step-done", "undo-done"]),
  data: z.object({ step: Step.pick({ object: true, node: true }), found: z.literal(false).optional() }),
});

/** The object that a journal entry's step wrote, or else the node that it worked on. */
export function changedBy(entry: NewEntry): ObjectRef | undefined {
  const { object, node } = FinishedStep.safeParse(entry).data?.data.step ?? {};
  // A kubelet gives its node's name as the UID too, and that is what `kubectl describe` looks for.
  return (
    object ?? (node ? { apiVersion: "v1", kind: "Node", plural: "nodes", name: node, uid: node } : undefined)
  );
}

/** A storm adds signals and merges by the thousand. */
export const isWorthTelling = ({ type }: { type: string }): boolean =>
  !["signal", "merged", "step-intent", "undo-intent"].includes(type);

export function contentOf({ after, entries }: IncidentChange, secrets: readonly string[], pauses?: Pause[]) {
  const scrub = scrubber(secrets);
  return {
    incident: summarize(after, secrets, { faultGone: faultIsGone({ entries }), pauses }),
    entries: entries.filter(isWorthTelling).map((entry) => ({
      actor: scrub(entry.actor, 80),
      type: entry.type,
      summary: scrub(entry.summary, entryRoom(entry, 300)),
      changed: changedBy(entry),
    })),
  };
}

const DOUBT_TOLD = { ttlMs: 30 * MINUTE };

/** Incidents without a cause have none to be merged by, so each new alert of a storm escalates one of its own. */
function doubtOf(route: Route, incident: StoredIncident): string | undefined {
  const { findings, status, target, requested } = incident;
  const unsure = findings.filter(({ verdict }) => verdict === "unsure").map(({ playbook }) => playbook);
  if (!route.forPeople || requested !== null || leadFinding(incident) || unsure.length === 0)
    return undefined;
  return keyIn(route.name, digest([target.cluster, status, [...new Set(unsure)].sort()]));
}

/** Puts a notice in the outbox of each route that selects the change, in the change's own transaction. */
export function outboxObserver(routesOf: (cluster: string) => Route[], secrets: readonly string[]): Observer {
  return async (change, tx, wake) => {
    const { records } = tx;
    let content: Pick<Notice, "incident" | "entries"> | undefined;
    for (const route of routesOf(change.after.target.cluster)) {
      const mark = keyIn(route.name, change.after.id);
      const announced = async () => (await records.get(announcements, mark)) === true;
      const selected = await route.select(change, announced);
      if (selected === false) continue;
      const doubt = doubtOf(route, change.after);
      const isNew = hasMoved(change) && doubt && (await records.putNew(doubts, doubt, true, DOUBT_TOLD));
      if (doubt && !isNew && !(await announced())) continue;
      // Its page is resolved, so the same doubt must page again.
      if (doubt && endsEscalation(change)) await records.delete(doubts, doubt);

      const now = await tx.now();
      const place = Math.max(now, ((await records.get(lastPlaces, route.name)) ?? 0) + 1);
      const delayMs = selected === true ? 0 : selected;
      const ifStillAt = delayMs > 0 ? now + delayMs : undefined;
      const id = randomUUID();
      const key = keyIn(route.name, `${String(place + delayMs).padStart(15, "0")}-${id}`);
      // Only these are told when a pause ends, so any other message would keep it for good.
      content ??= contentOf(
        change,
        secrets,
        change.after.status === "awaiting-approval" ? await listPauses(tx) : [],
      );
      await records.put(outbox, key, { id, at: iso(now), ...content, ifStillAt }, UNSENT);
      await records.put(lastPlaces, route.name, place, UNSENT);
      await records.put(announcements, mark, true, LONG_LIVED);
      await wake(noticeJob(route.name), ifStillAt);
    }
  };
}
