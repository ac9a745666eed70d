import { sql } from "kysely";
import { compiledWhenHot } from "../domain/compiled.ts";
import { Failure } from "../domain/failure.ts";
import {
  isOpen,
  leadFinding,
  type Status,
  StoredCaseFile,
  StoredIncident,
  waitsForPerson,
} from "../domain/incident.ts";
import { targetKey } from "../domain/target.ts";
import { keyIfGiven, keyOf, keyOrNull, unescapeText, wholeMs } from "./columns.ts";
import { addToCounters, ENGINE_SHARD, readCounter } from "./counters.ts";
import type { Session } from "./database.ts";
import { atMost, badCursor, countMatches, isFiltered, isOneOf, pageOf } from "./paging.ts";
import { prepared } from "./prepared.ts";
import { matches, pattern } from "./search.ts";
import { mapInSlices } from "./slices.ts";
import type { IncidentFilter, Page, Paging } from "./store.ts";
import type { Tables } from "./tables.ts";

const parse = ({ body }: { body: string }) => compiledWhenHot(StoredIncident).parse(JSON.parse(body));

type Row = Tables["incidents"];

const findBody = prepared(({ db }, { id }: Pick<Row, "id">) =>
  db.selectFrom("incidents").select("body").where("id", "=", id),
);

export async function getIncident(session: Session, id: string): Promise<StoredIncident | undefined> {
  const [row] = (await findBody(session, { id: keyOf(id) })).rows;
  return row && parse(row);
}

/** A filter as the columns hold it. */
const criteriaOf = ({
  clusters,
  statuses,
  playbook,
  targetKey,
  causeKey,
  standing,
  createdSince,
  createdBefore,
  merged,
  waiting,
  idEndsWith,
  node,
  text,
}: IncidentFilter) => ({
  clusters: clusters?.map(keyOf),
  // A request may repeat a status, and each length of list is a query that is kept.
  statuses: statuses && [...new Set(statuses)],
  playbook: keyIfGiven(playbook),
  targetKey: keyIfGiven(targetKey),
  causeKey: keyIfGiven(causeKey),
  createdSince: createdSince === undefined ? undefined : wholeMs(createdSince),
  createdBefore: createdBefore === undefined ? undefined : wholeMs(createdBefore),
  idEnd: pattern("%", idEndsWith, ""),
  node: pattern("%", node && JSON.stringify(node), "%"),
  signalNode: pattern("%", node && `"kind":"node","name":${JSON.stringify(node)}`, "%"),
  text: pattern("%", text && JSON.stringify(text).slice(1, -1), "%"),
  standing,
  merged,
  waiting,
  few: standing || waiting || statuses?.every((status) => isOpen({ status })),
});
type Criteria = ReturnType<typeof criteriaOf>;

const NODE_PATHS = [
  ["target", "name"],
  ["findings", 0, "about"],
];
/** Not the other findings, since every incident names each playbook that was ruled out. */
const TEXT_PATHS = [
  ...NODE_PATHS,
  ["summary"],
  ["alert", "name"],
  ["notes"],
  ["closed", "reason"],
  ...["summary", "playbook", "cause"].map((key) => ["findings", 0, key]),
];

function searched({ dialect }: Session, { waiting, idEnd, node, signalNode, text }: Criteria) {
  const inAny = (paths: typeof TEXT_PATHS, wanted: string) =>
    // One pass over the text spares most rows the parsing.
    sql`(${matches(sql.ref("body"), wanted)} and (${sql.join(
      paths.map((path) => matches(dialect.inBody(path), wanted)),
      sql` or `,
    )}))`;
  const signalled = (wanted: string) =>
    sql`exists (select 1 from signals where incident_id = incidents.id and ${matches(sql.ref("placement"), wanted)})`;
  return [
    // What an earlier version stored has no `waiting`, and is unsettled for as long as its fault stands.
    waiting &&
      sql<boolean>`status in ('awaiting-approval', 'escalated') and case when settled_at is null
        then coalesce(${dialect.inBody(["waiting"])}, 'true') else 'false' end = 'true'`,
    idEnd && matches(sql.ref("id"), idEnd),
    node && signalNode && sql<boolean>`(${inAny(NODE_PATHS, node)} or ${signalled(signalNode)})`,
    text && sql<boolean>`${inAny(TEXT_PATHS, text)}`,
  ].flatMap((condition) => condition || []);
}

function matching(session: Session, criteria: Criteria) {
  const { clusters, statuses, playbook, targetKey, causeKey, standing, createdSince, merged } = criteria;
  let query = session.db.selectFrom("incidents");
  if (targetKey !== undefined) query = query.where("target_key", "=", targetKey);
  if (causeKey !== undefined) query = query.where("cause_key", "=", causeKey);
  if (clusters) query = query.where(isOneOf(sql.ref("cluster"), clusters));
  if (statuses) query = query.where(isOneOf(sql.ref("status"), statuses));
  if (playbook !== undefined) query = query.where("playbook", "=", playbook);
  if (standing !== undefined) query = query.where("standing", "=", sql.lit(Number(standing)));
  if (createdSince !== undefined) query = query.where("created_at", ">=", createdSince);
  if (criteria.createdBefore !== undefined) query = query.where("created_at", "<", criteria.createdBefore);
  if (merged === false) query = query.where("merged", "=", 0);
  for (const condition of searched(session, criteria)) query = query.where(condition);
  return query;
}

type Slice = { limit?: number; beforeAt?: number; beforeId?: string };

const inOrder = prepared((session, { limit, beforeAt, beforeId, ...criteria }: Criteria & Slice) => {
  // Open and standing incidents are few, so sorting them beats walking all incidents in order to find them.
  const age = criteria.few ? sql`created_at + 0` : sql`created_at`;
  const [order, past] = criteria.waiting ? (["asc", sql`>`] as const) : (["desc", sql`<`] as const);
  let query = matching(session, criteria).select("body").orderBy(age, order).orderBy("id", order);
  if (beforeId !== undefined)
    query = query.where(sql<boolean>`(created_at, id) ${past} (${beforeAt}, ${beforeId})`);
  return limit === undefined ? query : query.limit(atMost(limit));
});

async function findSlice(session: Session, filter: IncidentFilter, slice: Slice) {
  return (await inOrder(session, { ...criteriaOf(filter), ...slice })).rows;
}

export async function findIncidents(session: Session, filter: IncidentFilter, limit?: number) {
  return (await findSlice(session, filter, { limit })).map(parse);
}

function sliceAfter(cursor: string | undefined): Slice {
  if (cursor === undefined) return {};
  const [, createdAt, id] = /^(\d{1,15})_(.+)$/.exec(cursor) ?? [];
  if (id === undefined) throw badCursor();
  return { beforeAt: Number(createdAt), beforeId: keyOf(id) };
}

export async function listIncidents(
  session: Session,
  filter: IncidentFilter,
  { limit, cursor }: Paging,
): Promise<Page<StoredIncident>> {
  const rows = await findSlice(session, filter, { ...sliceAfter(cursor), limit: limit + 1 });
  const found = await mapInSlices(rows, parse);
  const countAll = () =>
    isFiltered(filter)
      ? countMatches(session, matching(session, criteriaOf(filter)))
      : readCounter(session, "incidents");
  return pageOf(found, { limit, cursor }, countAll, ({ createdAt, id }) => `${Date.parse(createdAt)}_${id}`);
}

export async function countWaiting(session: Session, { clusters }: Pick<IncidentFilter, "clusters">) {
  const withStatus = (status: Status) => sql<number>`count(case when status = ${status} then 1 end)`;
  const rows = await matching(session, criteriaOf({ clusters, waiting: true }))
    .groupBy("cluster")
    .select([
      "cluster",
      withStatus("awaiting-approval").as("approvals"),
      withStatus("escalated").as("escalations"),
    ])
    .execute();
  return new Map(rows.map(({ cluster, ...counts }) => [unescapeText(cluster), counts]));
}

const findHolders = prepared(({ db }, { id, open_cause }: Row) =>
  db
    .selectFrom("incidents")
    .select("id")
    .where((where) => where.or([where("id", "=", id), where("open_cause", "=", open_cause)])),
);
const insertRow = prepared(({ db }, row: Row) => db.insertInto("incidents").values(row));
const updateRow = prepared(({ db }, { id, ...rest }: Row) =>
  db.updateTable("incidents").set(rest).where("id", "=", id),
);

export async function saveIncident(session: Session, incident: StoredIncident): Promise<void> {
  const id = keyOf(incident.id);
  const mustStay =
    isOpen(incident) || incident.standing || waitsForPerson(incident) || incident.wakeAt !== null;
  const row = {
    id,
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
  const { rows: holders } = await findHolders(session, row);
  const rival = holders.find((holder) => holder.id !== id);
  if (rival) {
    const reason = `Incident ${rival.id} is already open for ${incident.causeKey}`;
    throw new Failure("conflict", reason, "Merge into that incident.");
  }

  if (holders.length > 0) {
    await updateRow(session, row);
    return;
  }
  await insertRow(session, row);
  await addToCounters(session, ENGINE_SHARD, { incidents: 1 });
}

export async function getCaseFile({ db }: Session, incidentId: string): Promise<StoredCaseFile | undefined> {
  const query = db.selectFrom("case_files").select("body").where("incident_id", "=", keyOf(incidentId));
  const row = await query.executeTakeFirst();
  return row && StoredCaseFile.parse(JSON.parse(row.body));
}

export async function saveCaseFile({ db }: Session, incidentId: string, file: StoredCaseFile): Promise<void> {
  await db
    .insertInto("case_files")
    .values({ incident_id: keyOf(incidentId), body: JSON.stringify(file) })
    .onConflict((taken) => taken.column("incident_id").doUpdateSet({ body: sql.ref("excluded.body") }))
    .execute();
}
