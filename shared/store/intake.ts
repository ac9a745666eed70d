import { randomBytes, randomInt } from "node:crypto";
import { v7 as timeOrderedId } from "uuid";
import { compiledWhenHot } from "../domain/compiled.ts";
import { placeJob } from "../domain/job.ts";
import { NewSignal } from "../domain/signal.ts";
import { now } from "./clock.ts";
import { keyOf, keyOrNull } from "./columns.ts";
import { addToCounters } from "./counters.ts";
import { type Database, overRows, type Session } from "./database.ts";
import { groupCommit } from "./group-commit.ts";
import { wakeJobs } from "./jobs.ts";
import { identityOf, StoredPlacement, waitingKey } from "./signals.ts";
import type { Accepted } from "./store.ts";

interface Arrival {
  identity: string;
  signal: NewSignal;
  body: string;
}

interface Known {
  identity: string;
  id: string;
  quiet_until: number | null;
  placement: string | null;
  waiting: string | null;
}

/** All copies of one signal in one commit. */
interface Sighting extends Arrival {
  id: string;
  copies: number;
  isNew: boolean;
  /** Set when this commit makes it wait to be placed. */
  waitsIn?: { cluster: string | null };
}

// Every process takes its row locks table by table and in key order, so two intakes cannot deadlock.
const sortedBy = (key: "id" | "identity", sightings: Sighting[]) =>
  sightings.toSorted((a, b) => (a[key] < b[key] ? -1 : 1));

/** A plain read, which no writer blocks. An insert that met a row under update would wait for the engine. */
async function markKnown(session: Session, sightings: Sighting[], at: number): Promise<void> {
  const { found } = await overRows<Known>(
    session,
    sightings.map(({ identity }) => [identity]),
    (values) => `select identity, id, quiet_until, placement, waiting.signal_id as waiting
      from signals left join waiting on waiting.signal_id = signals.id where identity in (${values})`,
  );
  const rows = new Map(found.map((row) => [row.identity, row]));
  for (const sighting of sightings) {
    const row = rows.get(sighting.identity);
    if (!row || row.id === sighting.id) continue;
    const quietIsOver = row.waiting === null && row.quiet_until !== null && row.quiet_until <= at;
    const placement = quietIsOver && !sighting.signal.reason ? row.placement : null;
    sighting.id = row.id;
    sighting.isNew = false;
    sighting.waitsIn = placement === null ? undefined : StoredPlacement.parse(JSON.parse(placement));
  }
}

async function insertNew(session: Session, sightings: Sighting[], at: number): Promise<void> {
  const rows = sortedBy("identity", sightings).map(({ id, identity, signal, body }) => [
    id,
    identity,
    keyOf(signal.source),
    keyOf(signal.name),
    keyOrNull(signal.cluster),
    at,
    signal.reason ? 1 : 0,
    body,
  ]);
  const { changed } = await overRows(
    session,
    rows,
    (values) => `insert into signals (id, identity, source, name, cluster, received_at, has_reason, body)
      ${values} on conflict (identity) do nothing`,
  );
  // Another process stored some of them first.
  if (changed < rows.length) await markKnown(session, sightings, at);
}

async function countRepeats(session: Session, sightings: Sighting[], at: number): Promise<void> {
  const repeated = sightings.filter(({ isNew, copies }) => !isNew || copies > 1);
  await overRows(
    session,
    sortedBy("id", repeated).map(({ id, isNew, copies }) => [id, isNew ? copies - 1 : copies, at]),
    (values) => `insert into repeats (signal_id, repeats, last_seen_at) ${values} on conflict (signal_id)
      do update set repeats = repeats.repeats + excluded.repeats, last_seen_at = excluded.last_seen_at`,
  );
}

async function awaitPlacing(session: Session, sightings: Sighting[], at: number): Promise<void> {
  const waits = sortedBy("id", sightings).flatMap(({ id, waitsIn }) =>
    waitsIn ? [{ id, cluster: waitsIn.cluster }] : [],
  );
  await overRows(
    session,
    waits.map(({ id, cluster }) => [id, waitingKey(cluster)]),
    (values) => `insert into waiting (signal_id, cluster) ${values} on conflict (signal_id) do nothing`,
  );
  await wakeJobs(session, [...new Set(waits.map(({ cluster }) => cluster ?? ""))].map(placeJob), at);
}

/** A signal counts as stored for the first call that brought it. */
function outcomes(calls: (readonly Arrival[])[], sightings: Map<string, Sighting>): Accepted[] {
  const untold = new Map(sightings);
  return calls.map((arrivals) => {
    const clusters = new Set<string>();
    let stored = 0;
    for (const { identity } of arrivals) {
      const sighting = untold.get(identity);
      untold.delete(identity);
      if (sighting?.isNew) stored++;
      if (sighting?.waitsIn) clusters.add(sighting.waitsIn.cluster ?? "");
    }
    return { stored, repeated: arrivals.length - stored, jobs: [...clusters].map(placeJob) };
  });
}

export function openIntake(database: Database) {
  const shard = randomInt(1, 17);
  let sequence = 0;

  async function write(session: Session, calls: (readonly Arrival[])[]): Promise<Accepted[]> {
    const at = await now(session);
    // The sequence tells one commit's ids apart, and these tell them from another process's.
    const random = randomBytes(16);
    const byIdentity = new Map<string, Sighting>();
    for (const { identity, signal, body } of calls.flat()) {
      const first = byIdentity.get(identity);
      if (first) {
        first.copies++;
        continue;
      }
      const id = timeOrderedId({ msecs: at, seq: sequence++, random });
      const waitsIn = signal.reason ? undefined : signal;
      byIdentity.set(identity, { identity, signal, body, id, copies: 1, isNew: true, waitsIn });
    }
    const sightings = [...byIdentity.values()];
    const fresh = () => sightings.filter(({ isNew }) => isNew);

    await markKnown(session, sightings, at);
    await insertNew(session, fresh(), at);
    await countRepeats(session, sightings, at);
    const stored = fresh();
    if (stored.length > 0) {
      const bytes = stored.reduce((sum, { body }) => sum + Buffer.byteLength(body), 0);
      await addToCounters(session, shard, { signals: stored.length, "signal-bytes": bytes });
    }
    await awaitPlacing(session, sightings, at);
    return outcomes(calls, byIdentity);
  }

  const commits = groupCommit<Arrival, Accepted>((calls) =>
    database.transaction("intake", (session) => write(session, calls)),
  );

  return {
    async accept(signals: readonly NewSignal[]): Promise<Accepted> {
      if (signals.length === 0) return { stored: 0, repeated: 0, jobs: [] };
      // Checked before it joins a group, so a signal that could not be read back fails only its own call.
      const arrivals = signals.map((raw) => {
        const signal = compiledWhenHot(NewSignal).parse(raw);
        return { identity: identityOf(signal), signal, body: JSON.stringify(signal) };
      });
      return commits.add(arrivals);
    },
    settled: commits.settled,
  };
}
