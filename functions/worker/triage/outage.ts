import { z } from "zod";
import type { StoredIncident } from "../../../shared/domain/incident.ts";
import type { Signal } from "../../../shared/domain/signal.ts";
import { DAY, MINUTE, SECOND } from "../../../shared/domain/time.ts";
import type { RecordKind, StoreReader } from "../../../shared/store/store.ts";
import type { EngineServices } from "../engine-services.ts";
import { type Change, clearing, transact } from "../incidents/change.ts";
import { requestPatrol, scheduleDiagnosis } from "../incidents/patrol.ts";
import type { Work } from "../jobs/work.ts";
import { file, locate } from "./place.ts";
import type { Triage } from "./triage.ts";

// An alert that came while its cluster could not be read has had no answer. It gets one when the cluster is back.

const OUTAGES: RecordKind<{ since: number }> = { name: "outage", schema: z.object({ since: z.number() }) };
const REMEMBERED = { ttlMs: 7 * DAY };
const [SOONEST_MS, LATEST_MS] = [30 * SECOND, 5 * MINUTE];
const MOST_INCIDENTS = 200;
const MOST_SIGNALS = 2000;

/** For a diagnosis that could not read the cluster. While alerts wait for an answer, it asks for another. */
export async function noteOutage({ change, diagnosis }: Triage, batch: readonly StoredIncident[]) {
  const { cluster } = diagnosis.scene;
  const earlier = await change.tx.records.get(OUTAGES, cluster);
  if (!earlier && batch.every(({ signalCount }) => signalCount === 0)) return;
  const { since } = earlier ?? { since: change.now };
  await change.tx.records.put(OUTAGES, cluster, { since }, REMEMBERED);
  const inMs = Math.min(Math.max(SOONEST_MS, (change.now - since) / 2), LATEST_MS);
  await scheduleDiagnosis(change, cluster, { at: change.now + inMs });
}

/** For a watcher that has heard from the cluster again. */
export async function lookOnReturn(services: EngineServices, change: Change, cluster: string) {
  if (await change.tx.records.get(OUTAGES, cluster)) await scheduleDiagnosis(change, cluster, {});
  else await requestPatrol(services, change, cluster);
}

async function stillFiring(store: StoreReader, { id }: StoredIncident): Promise<Signal[]> {
  const signals = await store.findSignals({ incidentId: id }, MOST_SIGNALS);
  const over = new Set(signals.flatMap((one) => (one.status === "resolved" && one.episodeKey) || []));
  return signals.filter(({ status, episodeKey = "" }) => status !== "resolved" && !over.has(episodeKey));
}

/** For a diagnosis that has read the cluster. The alerts of its outage are placed anew, as far as their locators answer. */
export async function endOutage(services: EngineServices, work: Work, cluster: string): Promise<void> {
  const { store } = services;
  const outage = await store.records.get(OUTAGES, cluster);
  if (!outage) return;
  const escalated = await store.findIncidents(
    { clusters: [cluster], statuses: ["escalated"] },
    MOST_INCIDENTS,
  );
  const unanswered = escalated.filter(
    ({ updatedAt, findings }) =>
      Date.parse(updatedAt) >= outage.since && findings.some(({ transient, blinds }) => transient || blinds),
  );
  const answered: StoredIncident[] = [];
  const failures: unknown[] = [];
  for (const incident of unanswered) {
    const { located, errors } = await locate(services, (await stillFiring(store, incident)).reverse());
    await file(services, work, located, incident.id);
    if (errors.length === 0) answered.push(incident);
    failures.push(...errors);
  }
  await transact(services, work, async (change) => {
    for (const { id } of answered.filter(({ causeKey }) => causeKey === null)) {
      const incident = await change.tx.incident(id);
      const summary = "The cluster answers again. Alerts that still fire are diagnosed anew.";
      if (incident && !incident.clearedAt) await change.save(incident, ...clearing(change, summary));
    }
    if (failures.length === 0) await change.tx.records.delete(OUTAGES, cluster);
  });
  if (failures.length > 0) throw failures[0];
}
