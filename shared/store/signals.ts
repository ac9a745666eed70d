import { sql } from "kysely";
import { validate as isUuid } from "uuid";
import { z } from "zod";
import { placeJob } from "../domain/job.ts";
import { NewSignal, Signal } from "../domain/signal.ts";
import { iso } from "../domain/time.ts";
import { keyOf, keyOrNull, pastPrefix, shortHash, wholeMs } from "./columns.ts";
import { readCounter } from "./counters.ts";
import { overRows, type Session } from "./database.ts";
import { badCursor, countMatches, isFiltered, isOneOf, pageOf } from "./paging.ts";
import type { Page, Paging, SignalFilter, SignalPlacement } from "./store.ts";

/** The episode comes first, so that one index finds both a repeat and an episode. */
export function identityOf({ episodeKey, dedupeKey }: NewSignal): string {
  return shortHash(episodeKey ?? "") + shortHash(dedupeKey);
}

export function waitingKey(cluster: string | null): string {
  return keyOf(placeJob(cluster).id);
}

export const StoredPlacement = z.object({
  cluster: NewSignal.shape.cluster,
  target: Signal.shape.target,
  reason: Signal.shape.reason,
});

function matching({ db }: Session, filter: SignalFilter) {
  const { clusters, source, name, incidentId, episodeKey, withReason } = filter;
  let query = db.selectFrom("signals");
  if (episodeKey !== undefined) {
    const episode = shortHash(episodeKey);
    query = query.where("identity", ">", episode).where("identity", "<", pastPrefix(episode));
  }
  if (incidentId !== undefined) query = query.where("incident_id", "=", keyOf(incidentId));
  // An episode has few signals. Hiding these columns' indexes keeps the planner on the episode's.
  const column = (of: string) => (episodeKey === undefined ? sql.ref(of) : sql`(${sql.ref(of)} || '')`);
  if (source !== undefined) query = query.where(column("source"), "=", keyOf(source));
  if (name !== undefined) query = query.where(column("name"), "=", keyOf(name));
  if (clusters) query = query.where(isOneOf(column("signals.cluster"), clusters));
  if (withReason !== undefined) query = query.where("has_reason", "=", sql.lit(Number(withReason)));
  return query;
}

async function read(query: ReturnType<typeof matching>): Promise<Signal[]> {
  const rows = await query
    .leftJoin("repeats", "repeats.signal_id", "signals.id")
    .select(["id", "received_at", "incident_id", "placement", "body", "repeats.repeats", "last_seen_at"])
    .execute();
  return rows.map((row) => {
    const receivedAt = iso(row.received_at);
    const signal = Object.assign(
      {
        id: row.id,
        receivedAt,
        lastSeenAt: row.last_seen_at === null ? receivedAt : iso(row.last_seen_at),
        repeats: row.repeats ?? 0,
        incidentId: row.incident_id,
        target: null,
        reason: null,
      },
      JSON.parse(row.body),
      row.placement === null ? undefined : JSON.parse(row.placement),
    );
    return Signal.parse(signal);
  });
}

export function findSignals(session: Session, filter: SignalFilter, limit: number, before?: string) {
  const query = matching(session, filter);
  const older = before === undefined ? query : query.where("id", "<", before);
  return read(older.orderBy("id", "desc").limit(limit));
}

export async function listSignals(
  session: Session,
  filter: SignalFilter,
  { limit, cursor }: Paging,
): Promise<Page<Signal>> {
  if (cursor !== undefined && !isUuid(cursor)) throw badCursor();
  const found = await findSignals(session, filter, limit + 1, cursor);
  const total = isFiltered(filter)
    ? await countMatches(session, matching(session, filter))
    : await readCounter(session, "signals");
  return pageOf(found, limit, total, ({ id }) => id);
}

export function waitingSignals({ db }: Session, cluster: string | null, limit: number): Promise<Signal[]> {
  const oldest = db
    .selectFrom("waiting")
    .select("signal_id")
    .where("waiting.cluster", "=", waitingKey(cluster))
    .orderBy("signal_id")
    .limit(limit);
  return read(db.selectFrom("signals").where("id", "in", oldest).orderBy("id"));
}

export async function placeSignals(session: Session, placements: readonly SignalPlacement[]): Promise<void> {
  const rows = placements.map(({ id, cluster, target, incidentId, reason, quietUntil }) => [
    id,
    keyOrNull(cluster),
    keyOrNull(incidentId),
    Number(reason !== null && incidentId === null),
    quietUntil === null ? null : wholeMs(quietUntil),
    JSON.stringify({ cluster, target, reason }),
  ]);
  await overRows(
    session,
    rows,
    (values) => `with placed (id, cluster, incident_id, has_reason, quiet_until, placement) as (${values})
      update signals set cluster = placed.cluster, incident_id = placed.incident_id,
        has_reason = cast(placed.has_reason as integer), quiet_until = cast(placed.quiet_until as bigint),
        placement = placed.placement
      from placed where signals.id = placed.id`,
  );
  await overRows(
    session,
    placements.map(({ id }) => [id]),
    (values) => `delete from waiting where signal_id in (${values})`,
  );
}

export async function moveSignals({ db }: Session, from: string, to: string): Promise<void> {
  await db
    .updateTable("signals")
    .set({ incident_id: keyOf(to) })
    .where("incident_id", "=", keyOf(from))
    .execute();
}
