import { Refusal } from "../../shared/domain/failure.ts";
import { isUnderWay, type TraceAnswer, type TraceExport, TraceRun } from "../../shared/domain/trace-run.ts";
import { badCursor, pageOf } from "../../shared/store/paging.ts";
import type { Page } from "../../shared/store/store.ts";
import { type Scope, SHORTEST_ID, theOnly, within } from "../worker/scope.ts";
import { answerOf, findExport, findRun, listRuns, type StoredRun } from "../worker/trace-records.ts";
import { MAX_PAGE, type TraceQuery } from "./contract.ts";

// Reads that the API, the console and chat share.

const isId = (text: string) => /^[\da-f-]{36}$/.test(text);

export async function listTraces(scope: Scope, query: TraceQuery): Promise<Page<TraceRun>> {
  const { limit, cursor, cluster } = query;
  if (cursor !== undefined && !isId(cursor)) throw badCursor();
  const runs = await listRuns(within(scope, scope.actor, cluster).store);
  const rest = runs.filter(({ id }) => cursor === undefined || id < cursor);
  const page = await pageOf(
    rest,
    { limit: Math.min(limit, MAX_PAGE), cursor },
    async () => runs.length,
    ({ id }) => id,
  );
  return { ...page, items: page.items.map((run) => TraceRun.parse(run)) };
}

/** By its id, or by the end of it. */
async function namedRun({ store, actor }: Scope, id: string): Promise<StoredRun> {
  const exact = isId(id) && (await findRun(store, id));
  if (exact) return exact;
  const runs = id.length >= SHORTEST_ID ? await listRuns(store) : [];
  return theOnly(
    runs.filter((run) => run.id.endsWith(id)),
    "trace",
    id,
    actor,
  );
}

export async function findTrace(scope: Scope, id: string): Promise<TraceAnswer> {
  return answerOf(scope.store, await namedRun(scope, id));
}

export async function exportTrace(scope: Scope, id: string): Promise<TraceExport> {
  const run = await namedRun(scope, id);
  const whole = await findExport(scope.store, run.id);
  if (whole) return whole;
  const why = isUnderWay(run) ? "has not ended yet" : "has no result";
  throw new Refusal("conflict", `There is nothing to export, because the trace ${why}. ${run.summary}`);
}
