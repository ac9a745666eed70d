import { join } from "node:path";
import { stateDirectory } from "../../config/state-directory.ts";
import { Failure } from "../../domain/failure.ts";
import type { Database } from "../database.ts";
import { sqlStore } from "../sql-store.ts";
import type { Store } from "../store.ts";
import { migrate, usableVersion } from "./migrate.ts";

interface OpenOptions {
  /** Refuses to set up a new store, so that a mistyped path does not read as an empty one. */
  mustExist?: boolean;
  /** Refuses a SQLite file that another process has open, and keeps others out until it is closed. */
  alone?: boolean;
  /** SQLite's clock, which is otherwise this machine's. PostgreSQL always uses its own. */
  clock?: () => number;
}

/** The file of a SQLite store, or undefined for any other. */
export function sqlitePath(url: string | undefined): string | undefined {
  return url === undefined ? join(stateDirectory(), "kubemend.db") : /^sqlite:(?:\/\/)?(.+)$/.exec(url)?.[1];
}

async function connect(url: string | undefined, options: OpenOptions): Promise<Database> {
  const path = sqlitePath(url);
  if (path !== undefined) return (await import("../sqlite.ts")).openSqlite(path, options);
  if (url !== undefined && /^postgres(ql)?:\/\//.test(url) && URL.canParse(url)) {
    return (await import("../postgres.ts")).openPostgres(new URL(url));
  }
  const remedy = "Use sqlite:/path/to/kubemend.db or postgres://user:password@host/database.";
  throw new Failure("refused", "The store's URL names neither SQLite nor PostgreSQL", remedy);
}

export async function openDatabase(url: string | undefined, options: OpenOptions = {}): Promise<Database> {
  const database = await connect(url, options);
  try {
    if (options.mustExist && (await usableVersion(database)) === 0) {
      throw new Failure("refused", `${database.label} holds no kubemend store`, "Check the path or URL.");
    }
    await migrate(database);
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}

/** With no URL, a SQLite file in the user's state folder. */
export async function openStore(url: string | undefined, options?: OpenOptions): Promise<Store> {
  return sqlStore(await openDatabase(url, options));
}
