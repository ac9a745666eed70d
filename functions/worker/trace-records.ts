import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { z } from "zod";
import type { Config } from "../../shared/config/schema.ts";
import { Trace } from "../../shared/domain/trace.ts";
import { type TraceAnswer, TraceExport, TraceRun } from "../../shared/domain/trace-run.ts";
import type { RecordKind, StoreReader, Transaction } from "../../shared/store/store.ts";

// Traces are records, and no table, so that a store that has some still opens in the release before.

const StoredRun = TraceRun.extend({
  /** How often a worker has started on it. */
  attempts: z.number(),
  /** A kind of job to wake, under the trace's id, when it ends, and where that job is to send the answer. */
  replyTo: z.object({ job: z.string(), address: z.string() }).optional(),
});
export type StoredRun = z.infer<typeof StoredRun>;

// Apart, so that a list reads no result, and a page no evidence.
const RUNS: RecordKind<StoredRun> = { name: "trace", schema: StoredRun };
const RESULTS: RecordKind<Trace> = { name: "trace-result", schema: Trace };
const EXPORTS: RecordKind<string> = { name: "trace-export", schema: z.string() };

const keptFor = ({ store: { retention } }: Config) => ({ ttlMs: retention ? retention.maxAge : undefined });

/** Newest first. */
export async function listRuns({ records }: StoreReader): Promise<StoredRun[]> {
  return (await records.list(RUNS)).map(({ value }) => value).reverse();
}

export const findRun = ({ records }: StoreReader, id: string) => records.get(RUNS, id);

export const saveRun = ({ records }: Transaction, config: Config, run: StoredRun) =>
  records.put(RUNS, run.id, run, keptFor(config));

export async function answerOf({ records }: StoreReader, run: StoredRun): Promise<TraceAnswer> {
  const trace = run.status === "done" ? await records.get(RESULTS, run.id) : undefined;
  return { ...TraceRun.parse(run), trace: trace ?? null };
}

export interface Packed {
  trace: Trace;
  /** The export, compressed. Its evidence can list every Service of a cluster. */
  file: string;
}

export async function pack(whole: TraceExport): Promise<Packed> {
  const file = (await promisify(gzip)(JSON.stringify(whole))).toString("base64");
  return { trace: Trace.parse(whole), file };
}

export async function saveResult({ records }: Transaction, config: Config, id: string, packed: Packed) {
  await records.put(RESULTS, id, packed.trace, keptFor(config));
  await records.put(EXPORTS, id, packed.file, keptFor(config));
}

export async function findExport({ records }: StoreReader, id: string): Promise<TraceExport | undefined> {
  const file = await records.get(EXPORTS, id);
  if (file === undefined) return undefined;
  return TraceExport.parse(JSON.parse((await promisify(gunzip)(Buffer.from(file, "base64"))).toString()));
}

export async function deleteRun({ records }: Transaction, id: string): Promise<void> {
  for (const kind of [RUNS, RESULTS, EXPORTS]) await records.delete(kind, id);
}
