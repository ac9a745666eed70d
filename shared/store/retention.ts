import { sql } from "kysely";
import { v7 as timeOrderedId } from "uuid";
import { PRUNED, type Tombstones } from "../domain/audit.ts";
import { ENGINE, SYSTEM_CHAIN } from "../domain/journal.ts";
import { count } from "../domain/text.ts";
import { HOUR } from "../domain/time.ts";
import { now } from "./clock.ts";
import { addToCounters, ENGINE_SHARD, readCounter } from "./counters.ts";
import type { Database, Session } from "./database.ts";
import { appendJournal } from "./journal.ts";
import type { Pruned, Retention } from "./store.ts";

const SIGNALS_A_BATCH = 500;
const INCIDENTS_A_BATCH = 50;

/** Even a store over its size keeps this much, or repeats would read as new alerts and repairs go uncounted. */
const ALWAYS_KEPT_MS = HOUR;

/** What a row costs besides its text: its other columns and its index entries. */
const ROW_OVERHEAD = 500;

const SIGNAL_BYTES = sql<number>`octet_length(signals.body)`;
const INCIDENT_BYTES = sql<number>`octet_length(incidents.body) + ${sql.lit(ROW_OVERHEAD)}
  + coalesce((select octet_length(body) from case_files where incident_id = incidents.id), 0)
  + coalesce((select sum(octet_length(summary) + octet_length(data) + ${sql.lit(ROW_OVERHEAD)})
    from journal where incident_id = incidents.id), 0)`;

interface Sized {
  id: string;
  bytes: number;
}

const sumOf = (rows: Sized[]) => rows.reduce((sum, { bytes }) => sum + bytes, 0);

/** Estimated from the rows. A file's size is no guide, since PostgreSQL's does not shrink after a delete. */
async function measure(session: Session): Promise<number> {
  let bytes = await readCounter(session, "signal-bytes");
  bytes += (await readCounter(session, "signals")) * ROW_OVERHEAD;
  for (let after: string | undefined = ""; after !== undefined; await new Promise(setImmediate)) {
    const page: Sized[] = await session.db
      .selectFrom("incidents")
      .select(["id", INCIDENT_BYTES.as("bytes")])
      .where("id", ">", after)
      .orderBy("id")
      .limit(500)
      .execute();
    bytes += sumOf(page);
    after = page.at(-1)?.id;
  }
  return bytes;
}

/** One pass over what is older than `before`. It ends early once it has freed `wanted` bytes. */
interface Pass {
  before: number;
  wanted: number;
  /** The last signal that was looked at. */
  after: string;
}

/** The first rows that free as much as the pass still wants. */
function takeWanted<Row extends Sized>(pass: Pass, rows: Row[], overhead = 0): Row[] {
  return rows.filter(({ bytes }) => {
    if (pass.wanted <= 0) return false;
    pass.wanted -= bytes + overhead;
    return true;
  });
}

/** Each batch gives how many it removed, or undefined when nothing is left to look at. */
async function pruneSignals(session: Session, pass: Pass): Promise<number | undefined> {
  const { db } = session;
  const firstIdKept = timeOrderedId({ msecs: pass.before, seq: 0, random: new Uint8Array(16) });
  const isNeeded = sql<number>`case when exists (select 1 from waiting where signal_id = signals.id)
    or exists (select 1 from repeats where signal_id = signals.id and last_seen_at >= ${pass.before})
    or exists (select 1 from incidents where incidents.id = signals.incident_id and settled_at is null)
    then 1 else 0 end`;
  const page = await db
    .selectFrom("signals")
    .select(["id", SIGNAL_BYTES.as("bytes"), isNeeded.as("needed")])
    .where("id", ">", pass.after)
    .where("id", "<", firstIdKept)
    .orderBy("id")
    .limit(SIGNALS_A_BATCH)
    .execute();
  const last = page.at(-1);
  if (!last) return undefined;
  pass.after = last.id;

  const doomed = takeWanted(
    pass,
    page.filter(({ needed }) => !needed),
    ROW_OVERHEAD,
  );
  if (doomed.length === 0) return 0;
  await db
    .deleteFrom("signals")
    .where(
      "id",
      "in",
      doomed.map(({ id }) => id),
    )
    .execute();
  await addToCounters(session, ENGINE_SHARD, { signals: -doomed.length, "signal-bytes": -sumOf(doomed) });
  return doomed.length;
}

async function pruneIncidents(session: Session, pass: Pass): Promise<number | undefined> {
  const { db } = session;
  const oldest = await db
    .selectFrom("incidents")
    .select(["id", INCIDENT_BYTES.as("bytes")])
    .where("settled_at", "<", pass.before)
    .where(sql<boolean>`not exists (select 1 from signals where incident_id = incidents.id)`)
    .orderBy("settled_at")
    .limit(INCIDENTS_A_BATCH)
    .execute();
  const ids = takeWanted(pass, oldest).map(({ id }) => id);
  if (ids.length === 0) return undefined;

  // A tombstone states what the journal held, and not what the ledger says it should have. So pruning
  // cannot launder an entry that was removed earlier.
  const data: Tombstones = { incidents: [] };
  for (const id of ids) {
    const entries = await db
      .selectFrom("journal")
      .select("hash")
      .where("incident_id", "=", id)
      .orderBy("seq")
      .execute();
    data.incidents.push({ id, entries: entries.length, head: entries.at(-1)?.hash ?? "" });
  }
  await db.deleteFrom("journal").where("incident_id", "in", ids).execute();
  await db.deleteFrom("case_files").where("incident_id", "in", ids).execute();
  await db.deleteFrom("incidents").where("id", "in", ids).execute();
  await addToCounters(session, ENGINE_SHARD, { incidents: -ids.length });
  const summary = `Retention removed ${count(ids.length, "incident")}.`;
  await appendJournal(session, SYSTEM_CHAIN, [{ actor: ENGINE, type: PRUNED, summary, data }]);
  return ids.length;
}

/** Works in short transactions, so that intake and repairs go on beside it. */
export async function prune(
  database: Database,
  limits: Retention | false,
  forMs = Number.POSITIVE_INFINITY,
): Promise<Pruned> {
  const at = await now(database);
  await database.db.deleteFrom("records").where("expires_at", "<=", at).execute();
  const removed = { signals: 0, incidents: 0, unfinished: false };
  const stopAt = performance.now() + forMs;

  async function run(before: number, wanted: number): Promise<void> {
    const pass = { before: Math.max(0, before), wanted, after: "" };
    for (const [what, batch] of [
      ["signals", pruneSignals],
      ["incidents", pruneIncidents],
    ] as const) {
      while (pass.wanted > 0 && !removed.unfinished) {
        const done = await database.transaction("engine", (session) => batch(session, pass));
        if (done === undefined) break;
        removed[what] += done;
        // Only after a batch that removed something, or a long run of kept rows would never be passed.
        removed.unfinished = done > 0 && performance.now() >= stopAt;
        await new Promise(setImmediate);
      }
    }
  }

  if (limits) await run(at - limits.maxAge, Number.POSITIVE_INFINITY);
  const bytes = await measure(database);
  if (!limits || bytes <= limits.maxSize) return { ...removed, bytes };
  await run(at - ALWAYS_KEPT_MS, bytes - limits.maxSize);
  return { ...removed, bytes: await measure(database) };
}
