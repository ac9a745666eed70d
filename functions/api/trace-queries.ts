import { Refusal } from "../../shared/domain/failure.ts";
import type { Actor } from "../../shared/domain/journal.ts";
import { isUnderWay, type TraceAnswer, type TraceExport, TraceRun } from "../../shared/domain/trace-run.ts";
import { badCursor, pageOf } from "../../shared/store/paging.ts";
import type { Page, Store } from "../../shared/store/store.ts";
import { answerOf, findExport, findRun, listRuns, type StoredRun } from "../worker/trace-records.ts";
import { visibleClusters } from "./access.ts";
import { MAX_PAGE, type TraceQuery } from "./contract.ts";

// Reads that the API, the console and chat share. Each keeps within the actor's clusters.

const isId = (text: string) => /^[\da-f-]{36}$/.test(text);

export async function listTraces(store: Store, actor: Actor, query: TraceQuery): Promise<Page<TraceRun>> {
  const { limit, cursor, cluster } = query;
  if (cursor !== undefined && !isId(cursor)) throw badCursor();
  const clusters = visibleClusters(actor, cluster);
  const runs = (await listRuns(store)).filter((run) => clusters?.includes(run.cluster) ?? true);
  const rest = runs.filter(({ id }) => cursor === undefined || id < cursor);
  const page = pageOf(rest, Math.min(limit, MAX_PAGE), runs.length, ({ id }) => id);
  return { ...page, items: page.items.map((run) => TraceRun.parse(run)) };
}

/** Another cluster's trace is not found, so that a scoped token learns nothing of it. */
async function visibleRun(store: Store, actor: Actor, id: string): Promise<StoredRun> {
  const run = isId(id) ? await findRun(store, id) : undefined;
  if (run && (actor.clusters?.includes(run.cluster) ?? true)) return run;
  throw new Refusal("not-found", `There is no trace ${id}.`);
}

export async function findTrace(store: Store, actor: Actor, id: string): Promise<TraceAnswer> {
  return answerOf(store, await visibleRun(store, actor, id));
}

export async function exportTrace(store: Store, actor: Actor, id: string): Promise<TraceExport> {
  const run = await visibleRun(store, actor, id);
  const whole = await findExport(store, id);
  if (whole) return whole;
  const why = isUnderWay(run) ? "has not ended yet" : "has no result";
  throw new Refusal("conflict", `There is nothing to export, because the trace ${why}. ${run.summary}`);
}
