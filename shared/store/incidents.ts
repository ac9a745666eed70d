import { sql } from "kysely";
import { Failure } from "../domain/failure.ts";
import { CaseFile, isOpen, leadFinding, StoredIncident } from "../domain/incident.ts";
import { targetKey } from "../domain/target.ts";
import { keyOf, keyOrNull, wholeMs } from "./columns.ts";
import { addToCounters, ENGINE_SHARD, readCounter } from "./counters.ts";
import type { Session } from "./database.ts";
import { badCursor, countMatches, isFiltered, isOneOf, pageOf } from "./paging.ts";
import type { IncidentFilter, Page, Paging } from "./store.ts";

const parse = ({ body }: { body: string }) => StoredIncident.parse(JSON.parse(body));

export async function getIncident({ db }: Session, id: string): Promise<StoredIncident | undefined> {
  const row = await db.selectFrom("incidents").select("body").where("id", "=", keyOf(id)).executeTakeFirst();
  return row && parse(row);
}

function matching({ db }: Session, filter: IncidentFilter) {
  const { clusters, statuses, playbook, targetKey, causeKey, standing, createdSince, merged } = filter;
  let query = db.selectFrom("incidents");
  if (targetKey !== undefined) query = query.where("target_key", "=", keyOf(targetKey));
  if (causeKey !== undefined) query = query.where("cause_key", "=", keyOf(causeKey));
  if (clusters) query = query.where(isOneOf(sql.ref("cluster"), clusters));
  if (statuses) query = query.where(isOneOf(sql.ref("status"), statuses));
  if (playbook !== undefined) query = query.where("playbook", "=", keyOf(playbook));
  if (standing !== undefined) query = query.where("standing", "=", sql.lit(Number(standing)));
  if (createdSince !== undefined) query = query.where("created_at", ">=", wholeMs(createdSince));
  if (merged === false) query = query.where("merged", "=", 0);
  return query;
}

/** Open and standing incidents are few, so sorting them beats walking all incidents in order to find them. */
function ageOrder({ statuses, standing }: IncidentFilter) {
  const few = standing || statuses?.every((status) => isOpen({ status }));
  return few ? sql`created_at + 0` : sql`created_at`;
}

async function newestFirst(query: ReturnType<typeof matching>, filter: IncidentFilter, limit?: number) {
  const ordered = query.select("body").orderBy(ageOrder(filter), "desc").orderBy("id", "desc");
  return (await (limit === undefined ? ordered : ordered.limit(limit)).execute()).map(parse);
}

export function findIncidents(session: Session, filter: IncidentFilter, limit?: number) {
  return newestFirst(matching(session, filter), filter, limit);
}

export async function listIncidents(
  session: Session,
  filter: IncidentFilter,
  { limit, cursor }: Paging,
): Promise<Page<StoredIncident>> {
  let query = matching(session, filter);
  if (cursor !== undefined) {
    const [, createdAt, id] = /^(\d{1,15})_(.+)$/.exec(cursor) ?? [];
    if (id === undefined) throw badCursor();
    query = query.where(sql<boolean>`(created_at, id) < (${Number(createdAt)}, ${keyOf(id)})`);
  }
  const found = await newestFirst(query, filter, limit + 1);
  const total = isFiltered(filter)
    ? await countMatches(session, matching(session, filter))
    : await readCounter(session, "incidents");
  return pageOf(found, limit, total, ({ createdAt, id }) => `${Date.parse(createdAt)}_${id}`);
}

export async function saveIncident(session: Session, incident: StoredIncident): Promise<void> {
  const { db } = session;
  const id = keyOf(incident.id);
  const mustStay = isOpen(incident) || incident.standing || incident.wakeAt !== null;
  const row = {
    cluster: keyOf(incident.target.cluster),
    status: incident.status,
    playbook: keyOrNull(leadFinding(incident)?.playbook),
    target_key: keyOf(targetKey(incident.target)),
    cause_key: keyOrNull(incident.causeKey),
    open_cause: isOpen(incident) ? keyOrNull(incident.causeKey) : null,
    standing: Number(incident.standing),
    merged: Number(incident.mergedInto !== null),
    created_at: Date.parse(incident.createdAt),
    settled_at: mustStay ? null : Date.parse(incident.updatedAt),
    body: JSON.stringify(incident),
  };
  // A row that could not be read back would break every list that holds it.
  parse(row);

  // The unique index would refuse a rival too, but on PostgreSQL at the cost of the whole transaction.
  const holders = await db
    .selectFrom("incidents")
    .select("id")
    .where((where) => where.or([where("id", "=", id), where("open_cause", "=", row.open_cause)]))
    .execute();
  const rival = holders.find((holder) => holder.id !== id);
  if (rival) {
    const reason = `Incident ${rival.id} is already open for ${incident.causeKey}`;
    throw new Failure("conflict", reason, "Merge into that incident.");
  }

  if (holders.length > 0) {
    await db.updateTable("incidents").set(row).where("id", "=", id).execute();
    return;
  }
  await db
    .insertInto("incidents")
    .values({ id, ...row })
    .execute();
  await addToCounters(session, ENGINE_SHARD, { incidents: 1 });
}

export async function getCaseFile({ db }: Session, incidentId: string): Promise<CaseFile | undefined> {
  const query = db.selectFrom("case_files").select("body").where("incident_id", "=", keyOf(incidentId));
  const row = await query.executeTakeFirst();
  return row && CaseFile.parse(JSON.parse(row.body));
}

export async function saveCaseFile({ db }: Session, incidentId: string, file: CaseFile): Promise<void> {
  await db
    .insertInto("case_files")
    .values({ incident_id: keyOf(incidentId), body: JSON.stringify(file) })
    .onConflict((taken) => taken.column("incident_id").doUpdateSet({ body: sql.ref("excluded.body") }))
    .execute();
}
