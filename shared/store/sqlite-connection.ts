import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { CompiledQuery, type QueryResult } from "kysely";
import { Failure, messageOf } from "../domain/failure.ts";
import type { Statement } from "./database.ts";
import type { Connection } from "./driver.ts";
import { Mutex } from "./mutex.ts";
import { FREE_SPACE } from "./sqlite-room.ts";
import type { SqliteFile } from "./sqlite-thread.ts";

const BUSY_PATIENCE_MS = 10_000;

const OUTAGES: [code: RegExp, remedy: string][] = [
  [/^SQLITE_IOERR_FSYNC/, "Its log could not be synced. Check its disk, and restart kubemend."],
  [/^SQLITE_(FULL|IOERR)/, FREE_SPACE],
  [
    /^SQLITE_(BUSY|LOCKED|PROTOCOL)/,
    "Another process holds its write lock. Several workers need PostgreSQL.",
  ],
  [/^SQLITE_(READONLY|CANTOPEN|PERM|NOMEM)/, "Check that kubemend may write to the file and its folder."],
  [/^SQLITE_(CORRUPT|NOTADB)/, "Check store.url. If the file is damaged, restore a backup to a new one."],
];

export function codeOf(error: unknown): string {
  return error instanceof Sqlite.SqliteError ? error.code : "";
}

export function classify(error: unknown, path: string): unknown {
  const remedy = OUTAGES.find(([code]) => code.test(codeOf(error)))?.[1];
  if (!remedy) return error;
  const reason = `The store at ${path} is unavailable: ${messageOf(error)}`;
  return new Failure("unavailable", reason, remedy, { cause: error });
}

/** Whoever has acquired it has it to themselves. */
export class SqliteConnection implements Connection {
  /** Linux reports a lost write once. A later sync succeeds, though all that follows the gap in the log is lost too. */
  syncFailure: Failure | undefined;
  readonly #mutex = new Mutex();
  readonly #file: SqliteFile;
  readonly #path: string;
  /** Set when SQLite ended a transaction by itself: what follows must not commit piecemeal. */
  #aborted: unknown;
  #other: SqliteConnection | undefined;
  #closed = false;

  constructor(file: SqliteFile, path: string) {
    this.#file = file;
    this.#path = path;
  }

  /** `other` is taken next, and is kept idle until this one is released. */
  async acquire(other?: SqliteConnection): Promise<this> {
    await this.#mutex.lock();
    try {
      if (other) this.#other = await other.acquire();
      return this;
    } catch (error) {
      this.release();
      throw error;
    }
  }

  async run<Row>(query: Statement): Promise<QueryResult<Row>> {
    if (this.#aborted) throw this.#aborted;
    if (this.#closed) throw new Failure("unavailable", "The store is closed", "Start kubemend again.");
    const wasInTransaction = this.#file.inTransaction;
    // SQLite's own wait for another process would block the event loop.
    for (let waitedMs = 0, pauseMs = 1; ; waitedMs += pauseMs, pauseMs = Math.min(pauseMs + 1, 10)) {
      try {
        return await this.#file.run(query);
      } catch (error) {
        const busy = !wasInTransaction && codeOf(error).startsWith("SQLITE_BUSY");
        if (!busy || waitedMs > BUSY_PATIENCE_MS) {
          const failure = classify(error, this.#path);
          if (codeOf(error) === "SQLITE_IOERR_FSYNC" && failure instanceof Failure)
            this.syncFailure = failure;
          if (wasInTransaction && !this.#file.inTransaction) this.#aborted = failure;
          throw failure;
        }
      }
      await sleep(pauseMs);
    }
  }

  async commit(): Promise<void> {
    await this.run(CompiledQuery.raw("commit"));
  }

  async rollback(): Promise<void> {
    if (this.#file.inTransaction) await this.run(CompiledQuery.raw("rollback")).catch(() => {});
  }

  release(): void {
    this.#aborted = undefined;
    this.#other?.release();
    this.#other = undefined;
    this.#mutex.unlock();
  }

  async close(): Promise<void> {
    await this.acquire();
    this.#closed = true;
    await this.#file.close();
    this.release();
  }
}
