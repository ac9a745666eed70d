import { closeSync, existsSync, mkdirSync, openSync } from "node:fs";
import { dirname } from "node:path";
import Sqlite from "better-sqlite3";
import { CompiledQuery, SqliteAdapter, SqliteIntrospector, SqliteQueryCompiler } from "kysely";
import { Failure, messageOf } from "../domain/failure.ts";
import { type Database, UNKNOWN_ROOM } from "./database.ts";
import { SQLITE_CLOCK, sqlite } from "./dialects.ts";
import { poolOver } from "./driver.ts";
import { checkpoint, checkpointsOf } from "./sqlite-checkpoints.ts";
import { classify, codeOf, SqliteConnection } from "./sqlite-connection.ts";
import { SqliteRoom } from "./sqlite-room.ts";
import { onThisThread, SqliteThread } from "./sqlite-thread.ts";

const IN_MEMORY = ":memory:";
const PAGE_BYTES = 4096;

const settingsFor = (logPages: number) => [
  "journal_mode = WAL",
  "synchronous = FULL",
  "foreign_keys = ON",
  // Fewer, larger checkpoints write a page that keeps changing only once.
  `wal_autocheckpoint = ${logPages}`,
  `journal_size_limit = ${Math.floor(1.25 * logPages * PAGE_BYTES)}`,
  "cache_size = -8000",
  // A statement that writes many rows keeps their old pages, and past 64 KiB would make a file for them.
  "temp_store = memory",
];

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

function sqlitePool(acquire: () => Promise<SqliteConnection>) {
  return poolOver(acquire, sqlite, {
    createAdapter: () => new SqliteAdapter(),
    createQueryCompiler: () => new SqliteQueryCompiler(),
    createIntrospector: (of) => new SqliteIntrospector(of),
  });
}

export async function openSqlite(
  path: string,
  { mustExist = false, alone = false, clock = () => Date.now() },
): Promise<Database> {
  const file = openFile(path, mustExist);
  const now = () => Math.floor(clock());
  file.function(SQLITE_CLOCK, now);
  const main = new SqliteConnection(onThisThread(file), path);
  // No second connection can reach a store that is in memory, or that keeps others out.
  const room = path === IN_MEMORY || alone ? undefined : new SqliteRoom(file);
  const logPages = Math.floor((room?.unit ?? 2 ** 24) / PAGE_BYTES);
  const settings = settingsFor(logPages);
  const aside = room && new SqliteConnection(new SqliteThread(path, settings, now), path);

  let synchronous = "FULL";
  const sessionWith = (wanted: "FULL" | "NORMAL") =>
    sqlitePool(async () => {
      await main.acquire();
      try {
        if (wanted !== synchronous && file.open) file.exec(`pragma synchronous = ${wanted}`);
        synchronous = wanted;
        return main;
      } catch (error) {
        main.release();
        throw classify(error, path);
      }
    });
  const session = sessionWith("FULL");
  const unsynced = sessionWith("NORMAL");
  const background = aside ? sqlitePool(() => aside.acquire()) : session;
  // Writers take turns here, where it is fair, and not by polling SQLite's lock.
  const backgroundWriter = aside ? sqlitePool(() => aside.acquire(main)) : session;

  try {
    if (alone) keepOthersOut(file);
    for (const setting of settings) await session.run(CompiledQuery.raw(`pragma ${setting}`));
  } catch (error) {
    file.close();
    throw error;
  }

  const checkpoints = checkpointsOf(session, background, logPages);

  return {
    ...session,
    label: path,
    unsynced,
    background,
    room: room ?? UNKNOWN_ROOM,
    async transaction(kind, work, options) {
      if (main.syncFailure && kind !== "snapshot") throw main.syncFailure;
      checkpoints.writing();
      const result = await (options?.repeatable ? unsynced : session).inTransaction(kind, work);
      checkpoints.committed();
      return result;
    },
    async freeing(work) {
      if (room?.spendReserve()) await checkpoint(backgroundWriter, "truncate");
      return backgroundWriter.inTransaction("engine", work);
    },
    async close() {
      await aside?.close();
      await main.close();
    },
  };
}
