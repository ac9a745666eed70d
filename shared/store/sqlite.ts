import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import {
  CompiledQuery,
  type QueryResult,
  SqliteAdapter,
  SqliteIntrospector,
  SqliteQueryCompiler,
} from "kysely";
import { Failure, messageOf } from "../domain/failure.ts";
import type { Database } from "./database.ts";
import { SQLITE_CLOCK, sqlite } from "./dialects.ts";
import { Connection, inTransaction, kyselyOver } from "./driver.ts";
import { Mutex } from "./mutex.ts";

const IN_MEMORY = ":memory:";
const CACHED_STATEMENTS = 400;
const BUSY_PATIENCE_MS = 10_000;

const CHECKPOINT_AFTER_COMMITS = 50;
const LULL_MS = 5;

const SETTINGS = [
  "journal_mode = WAL",
  "synchronous = FULL",
  "foreign_keys = ON",
  // Fewer, larger checkpoints write a page that keeps changing only once.
  "wal_autocheckpoint = 4000",
  "journal_size_limit = 33554432",
  "cache_size = -8000",
  // A statement that writes many rows keeps their old pages, and past 64 KiB would make a file for them.
  "temp_store = memory",
];

const OUTAGES: [code: RegExp, remedy: string][] = [
  [/^SQLITE_(FULL|IOERR)/, "Free space on its volume, or lower store.retention.maxSize."],
  [
    /^SQLITE_(BUSY|LOCKED|PROTOCOL)/,
    "Another process holds its write lock. Several workers need PostgreSQL.",
  ],
  [/^SQLITE_(READONLY|CANTOPEN|PERM|NOMEM)/, "Check that kubemend may write to the file and its folder."],
  [/^SQLITE_(CORRUPT|NOTADB)/, "Check store.url. If the file is damaged, restore a backup to a new one."],
];

function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}

function classify(error: unknown, path: string): unknown {
  const remedy = OUTAGES.find(([code]) => code.test(codeOf(error)))?.[1];
  if (!remedy) return error;
  const reason = `The store at ${path} is unavailable: ${messageOf(error)}`;
  return new Failure("unavailable", reason, remedy, { cause: error });
}

type Synchronous = "FULL" | "NORMAL";

/** The one connection. Whoever has acquired it has it to themselves. */
class SqliteConnection extends Connection {
  readonly #mutex = new Mutex();
  readonly #file: Sqlite.Database;
  readonly #statements = new Map<string, Sqlite.Statement<unknown[], never>>();
  /** Set when SQLite ended a transaction by itself: what follows must not commit piecemeal. */
  #aborted: unknown;
  #synchronous: Synchronous = "FULL";
  #commits = 0;
  #lull: NodeJS.Timeout | undefined;

  constructor(file: Sqlite.Database) {
    super();
    this.#file = file;
  }

  async acquire(synchronous: Synchronous): Promise<this> {
    await this.#mutex.lock();
    clearTimeout(this.#lull);
    try {
      if (synchronous !== this.#synchronous && this.#file.open) {
        this.#file.exec(`pragma synchronous = ${synchronous}`);
        this.#synchronous = synchronous;
      }
      return this;
    } catch (error) {
      this.release();
      throw classify(error, this.#file.name);
    }
  }

  async executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>> {
    if (this.#aborted) throw this.#aborted;
    if (!this.#file.open) throw new Failure("unavailable", "The store is closed", "Start kubemend again.");
    const wasInTransaction = this.#file.inTransaction;
    // SQLite's own wait for another process would block the event loop.
    for (let waitedMs = 0, pauseMs = 1; ; waitedMs += pauseMs, pauseMs = Math.min(pauseMs + 1, 10)) {
      try {
        return this.#run(query);
      } catch (error) {
        const busy = !wasInTransaction && codeOf(error).startsWith("SQLITE_BUSY");
        if (!busy || waitedMs > BUSY_PATIENCE_MS) {
          const failure = classify(error, this.#file.name);
          if (wasInTransaction && !this.#file.inTransaction) this.#aborted = failure;
          throw failure;
        }
      }
      await sleep(pauseMs);
    }
  }

  #run({ sql, parameters }: CompiledQuery): QueryResult<never> {
    let statement = this.#statements.get(sql);
    if (!statement) {
      if (this.#statements.size >= CACHED_STATEMENTS) this.#statements.clear();
      statement = this.#file.prepare<unknown[], never>(sql);
      this.#statements.set(sql, statement);
    }
    if (statement.reader) return { rows: statement.all(parameters) };
    return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
  }

  async commit(): Promise<void> {
    await this.executeQuery(CompiledQuery.raw("commit"));
    this.#commits++;
  }

  /** Left to itself, SQLite does this inside whichever commit fills the log, and that one takes ten times as long. */
  #checkpoint(): void {
    this.#commits = 0;
    try {
      this.#file.exec("pragma wal_checkpoint(passive)");
    } catch {
      // The log still holds everything, and the next write reports what is wrong.
    }
  }

  async rollback(): Promise<void> {
    if (this.#file.inTransaction) await this.executeQuery(CompiledQuery.raw("rollback")).catch(() => {});
  }

  release(): void {
    this.#aborted = undefined;
    if (this.#commits >= CHECKPOINT_AFTER_COMMITS)
      this.#lull = setTimeout(() => this.#checkpoint(), LULL_MS).unref();
    this.#mutex.unlock();
  }
}

function openFile(path: string, mustExist: boolean): Sqlite.Database {
  if (mustExist && !existsSync(path)) {
    throw new Failure(
      "refused",
      `There is no store at ${path}`,
      "Check that path, as given on the command line or in store.url.",
    );
  }
  try {
    if (path !== IN_MEMORY && !existsSync(path)) {
      // SQLite gives the log and its index the permissions of the main file.
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      closeSync(openSync(path, "a", 0o600));
    }
    return new Sqlite(path, { timeout: 0 });
  } catch (error) {
    const reason = `Cannot open the store at ${path}: ${messageOf(error)}`;
    const remedy = "Set store.url to a file in a folder that kubemend may write to.";
    throw new Failure("unavailable", reason, remedy, { cause: error });
  }
}

function keepOthersOut(file: Sqlite.Database): void {
  try {
    file.exec("pragma locking_mode = exclusive; begin exclusive; commit");
  } catch (error) {
    if (!codeOf(error).startsWith("SQLITE_BUSY")) throw classify(error, file.name);
    throw new Failure("refused", `The store at ${file.name} is in use`, "Stop the kubemend that runs on it.");
  }
}

export async function openSqlite(
  path: string,
  { mustExist = false, alone = false, clock = () => Date.now() },
): Promise<Database> {
  const file = openFile(path, mustExist);
  file.function(SQLITE_CLOCK, () => Math.floor(clock()));
  const connection = new SqliteConnection(file);
  try {
    if (alone) keepOthersOut(file);
    for (const setting of SETTINGS) await connection.executeQuery(CompiledQuery.raw(`pragma ${setting}`));
  } catch (error) {
    file.close();
    throw error;
  }

  const sessionWith = (synchronous: Synchronous) => ({
    dialect: sqlite,
    db: kyselyOver(() => connection.acquire(synchronous), sqlite, {
      createAdapter: () => new SqliteAdapter(),
      createQueryCompiler: () => new SqliteQueryCompiler(),
      createIntrospector: (of) => new SqliteIntrospector(of),
    }),
  });
  const session = sessionWith("FULL");
  return {
    ...session,
    label: path,
    unsynced: sessionWith("NORMAL"),
    transaction: (kind, work) => inTransaction(session, kind, work),
    async close() {
      await connection.acquire("FULL");
      file.close();
      connection.release();
    },
  };
}
