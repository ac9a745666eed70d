import { existsSync } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { sql } from "kysely";
import { Failure } from "../../domain/failure.ts";
import { readCounter } from "../counters.ts";
import { type Database, overRows, type Session, type Value } from "../database.ts";
import { ledgerHead } from "../journal.ts";
import { transactionOf } from "../sql-store.ts";
import type { Transaction } from "../store.ts";
import type { Tables } from "../tables.ts";
import { openDatabase } from "./open.ts";

/** Every table with its primary key. One that others refer to comes first. */
const KEYS: Record<Exclude<keyof Tables, "migrations">, string[]> = {
  signals: ["id"],
  repeats: ["signal_id"],
  waiting: ["signal_id"],
  incidents: ["id"],
  case_files: ["incident_id"],
  journal: ["position"],
  ledger: ["position"],
  jobs: ["key"],
  records: ["kind", "key"],
  counters: ["name", "shard"],
};

const ROWS_A_PAGE = 200;

type Row = Record<string, Value>;

export interface Copied {
  /** The store that was written. */
  to: string;
  signals: number;
  incidents: number;
  /** The ledger's head as it was copied. */
  head: string;
}

async function copyTable(from: Session, to: Session, table: string, keys: string[]): Promise<void> {
  const key = sql.join(keys.map((column) => sql.ref(column)));
  let rest = sql``;
  for (;;) {
    const page = sql<Row>`select * from ${sql.table(table)} ${rest} order by ${key} limit ${ROWS_A_PAGE}`;
    const { rows } = await page.execute(from.db);
    const last = rows.at(-1);
    if (!last) return;
    const columns = Object.keys(last).map((column) => `"${column.replaceAll('"', '""')}"`);
    await overRows(to, rows.map(Object.values), (values) => `insert into ${table} (${columns}) ${values}`);
    rest = sql`where (${key}) > (${sql.join(keys.map((column) => last[column]))})`;
  }
}

async function contentsOf(session: Session) {
  return {
    signals: await readCounter(session, "signals"),
    incidents: await readCounter(session, "incidents"),
    head: await ledgerHead(session),
  };
}

/** In one transaction, so the target gets everything or nothing. */
function copyInto(target: Database, from: Session, finish?: (tx: Transaction) => Promise<unknown>) {
  return target.transaction("engine", async (to): Promise<Copied> => {
    const held = await contentsOf(to);
    if (held.signals + held.incidents + held.head.position > 0) {
      const remedy = "Point store.url at a new file or an empty database. Nothing is ever overwritten.";
      throw new Failure("refused", `The store at ${target.label} is not empty`, remedy);
    }
    for (const [table, keys] of Object.entries(KEYS)) {
      // A server that was started once on the empty store has left its standing jobs.
      await sql`delete from ${sql.table(table)}`.execute(to.db);
      await copyTable(from, to, table, keys);
    }
    const { head, ...counts } = await contentsOf(to);
    await finish?.(transactionOf(to));
    return { to: target.label, ...counts, head: head.hash };
  });
}

async function using<T>(opening: Promise<Database>, work: (database: Database) => Promise<T>): Promise<T> {
  const database = await opening;
  return work(database).finally(() => database.close());
}

/** Writes one moment of a store, which may be in use, to a new SQLite file. */
export async function backUp(url: string | undefined, file: string): Promise<Copied> {
  if (existsSync(file)) throw new Failure("refused", `${file} exists already`, "Name a new file.");
  const partial = `${file}.${process.pid}.partial`;
  try {
    const copied = await using(openDatabase(url, { mustExist: true }), (source) =>
      using(openDatabase(`sqlite:${partial}`, { alone: true }), (target) =>
        source.transaction("snapshot", (from) => copyInto(target, from)),
      ),
    );
    // Closing can fail to fold the log into the file, as on a full disk, and says nothing when it does.
    if (existsSync(`${partial}-wal`))
      throw new Failure("unavailable", `Could not finish ${file}`, "Free disk space.");
    await rename(partial, file);
    return { ...copied, to: file };
  } finally {
    await Promise.all([partial, `${partial}-wal`].map((path) => rm(path, { force: true })));
  }
}

/** Fills an empty store from a backup. `finish` runs before any worker can see the result. */
export function restore(
  file: string,
  url: string | undefined,
  finish: (tx: Transaction) => Promise<unknown>,
) {
  return using(openDatabase(`sqlite:${file}`, { mustExist: true }), (source) =>
    using(openDatabase(url, { alone: true }), (target) =>
      source.transaction("snapshot", (from) => copyInto(target, from, finish)),
    ),
  );
}

/** Fills an empty store from a SQLite one that is not in use. `retire` then runs on the old store. */
export function move(file: string, url: string | undefined, retire: (tx: Transaction) => Promise<unknown>) {
  return using(openDatabase(`sqlite:${file}`, { mustExist: true, alone: true }), (source) =>
    using(openDatabase(url, { alone: true }), (target) =>
      source.transaction("engine", async (from) => {
        const copied = await copyInto(target, from);
        await retire(transactionOf(from));
        return copied;
      }),
    ),
  );
}
