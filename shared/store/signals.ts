import { type InferResult, sql } from "kysely";
import { validate as isUuid } from "uuid";
import { z } from "zod";
import { compiledWhenHot } from "../domain/compiled.ts";
import { placeJob } from "../domain/job.ts";
import { NewSignal, Signal } from "../domain/signal.ts";
import { iso } from "../domain/time.ts";
import { keyIfGiven, keyOf, keyOrNull, pastPrefix, shortHash, wholeMs } from "./columns.ts";
import { readCounter } from "./counters.ts";
import { overRows, type Session } from "./database.ts";
import { atMost, badCursor, countMatches, isFiltered, isOneOf, pageOf } from "./paging.ts";
import { prepared } from "./prepared.ts";
import { matches, pattern } from "./search.ts";
import { mapInSlices } from "./slices.ts";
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

/** A filter as the columns hold it. */
function criteriaOf(filter: SignalFilter) {
  const { clusters, source, name, named, nameHolds, incidentId, episodeKey, withReason, oldestFirst } =
    filter;
  const episode = episodeKey === undefined ? undefined : shortHash(episodeKey);
  return {
    clusters: clusters?.map(keyOf),
    source: keyIfGiven(source),
    name: keyIfGiven(name),
    named: pattern("", named, ""),
    nameHolds: pattern("%", nameHolds, "%"),
    incidentId: keyIfGiven(incidentId),
    episode,
    pastEpisode: episode && pastPrefix(episode),
    withReason,
    oldestFirst,
  };
}
type Criteria = ReturnType<typeof criteriaOf>;

/** Names are few and signals many, so this hops through the index from each name to the next. */
const namesLike = (wanted: string) => sql<string>`(
  with recursive known (name) as (
    select min(name) from signals
    union all
    select (select min(name) from signals where name > known.name) from known where known.name is not null)
  select name from known where ${matches(sql.ref("name"), wanted)})`;

function matching({ db }: Session, criteria: Criteria) {
  const { clusters, source, name, incidentId, episode, pastEpisode, withReason } = criteria;
  let query = db.selectFrom("signals");
  if (episode && pastEpisode)
    query = query.where("identity", ">", episode).where("identity", "<", pastEpisode);
  if (incidentId !== undefined) query = query.where("incident_id", "=", incidentId);
  // An episode has few signals. Hiding these columns' indexes keeps the planner on the episode's.
  const column = (of: string) => (episode ? sql`(${sql.ref(of)} || '')` : sql.ref(of));
  if (source !== undefined) query = query.where(column("source"), "=", source);
  if (name !== undefined) query = query.where(column("name"), "=", name);
  for (const wanted of [criteria.named, criteria.nameHolds])
    if (wanted !== undefined) query = query.where("name", "in", namesLike(wanted));
  if (clusters) query = query.where(isOneOf(column("signals.cluster"), clusters));
  if (withReason !== undefined) query = query.where("has_reason", "=", sql.lit(Number(withReason)));
  return query;
}

const withRepeats = (query: ReturnType<typeof matching>) =>
  query
    .leftJoin("repeats", "repeats.signal_id", "signals.id")
    .select(["id", "received_at", "incident_id", "placement", "body", "repeats.repeats", "last_seen_at"]);

function toSignal(row: InferResult<ReturnType<typeof withRepeats>>[number]): Signal {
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
  return compiledWhenHot(Signal).parse(signal);
}

const inOrder = prepared(
  (session, { limit, before, ...criteria }: Criteria & { limit: number; before?: string }) => {
    const query = matching(session, criteria);
    const [order, past] = criteria.oldestFirst ? (["asc", ">"] as const) : (["desc", "<"] as const);
    const rest = before === undefined ? query : query.where("id", past, before);
    return withRepeats(rest.orderBy("id", order).limit(atMost(limit)));
  },
);

export async function findSignals(session: Session, filter: SignalFilter, limit: number) {
  return (await inOrder(session, { ...criteriaOf(filter), limit })).rows.map(toSignal);
}

export async function listSignals(
  session: Session,
  filter: SignalFilter,
  { limit, cursor }: Paging,
): Promise<Page<Signal>> {
  if (cursor !== undefined && !isUuid(cursor)) throw badCursor();
  const { rows } = await inOrder(session, { ...criteriaOf(filter), limit: limit + 1, before: cursor });
  const found = await mapInSlices(rows, toSignal);
  const countAll = () =>
    isFiltered({ ...filter, oldestFirst: undefined })
      ? countMatches(session, matching(session, criteriaOf(filter)))
      : readCounter(session, "signals");
  return pageOf(found, { limit, cursor }, countAll, ({ id }) => id);
}

const findWaiting = prepared(({ db }, { key, limit }: { key: string; limit: number }) => {
  const oldest = db
    .selectFrom("waiting")
    .select("signal_id")
    .where("waiting.cluster", "=", key)
    .orderBy("signal_id")
    .limit(atMost(limit));
  return withRepeats(db.selectFrom("signals").where("id", "in", oldest).orderBy("id"));
});

export async function waitingSignals(
  session: Session,
  cluster: string | null,
  limit: number,
): Promise<Signal[]> {
  return (await findWaiting(session, { key: waitingKey(cluster), limit })).rows.map(toSignal);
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
