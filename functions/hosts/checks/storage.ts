import { existsSync } from "node:fs";
import { access, constants } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { sql } from "kysely";
import { z } from "zod";
import { openQueue } from "../../../queues/open.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { type Check, check } from "../../../shared/domain/check.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { count } from "../../../shared/domain/text.ts";
import { silentLog } from "../../../shared/log.ts";
import { usableVersion } from "../../../shared/store/setup/migrate.ts";
import { sqlitePath } from "../../../shared/store/setup/open.ts";

const Complaint = z.object({ queue: z.string(), reason: z.string() });

const nearestExisting = (path: string): string => (existsSync(path) ? path : nearestExisting(dirname(path)));

async function trySqlite(file: string): Promise<string> {
  const exists = existsSync(file);
  // SQLite keeps its log beside the file.
  for (const path of [nearestExisting(dirname(file)), ...(exists ? [file] : [])]) {
    await access(path, constants.W_OK).catch(() => {
      const remedy = "Run this as the service's user. Let that user write there, or change store.url.";
      throw new Failure("refused", `this user cannot write to ${path}`, remedy);
    });
  }
  return `${file} can be ${exists ? "written" : "created"}`;
}

/** Not through openStore, which would migrate the tables under a running server. */
async function tryPostgres(url: URL): Promise<string> {
  const { openPostgres } = await import("../../../shared/store/postgres.ts");
  const database = openPostgres(url);
  try {
    if ((await usableVersion(database)) > 0) return "PostgreSQL answers, and holds a kubemend store";
    // Since PostgreSQL 15, only a database's owner has this right by default.
    const mayCreate = sql`select 1 where has_schema_privilege(current_schema(), 'create')`;
    if ((await mayCreate.execute(database.db)).rows.length > 0)
      return "PostgreSQL answers, and is still empty";
    throw new Failure(
      "denied",
      "PostgreSQL answers, but this user may not create tables",
      "Make the user in store.url the database's owner, or grant it CREATE on its schema.",
    );
  } finally {
    await database.close();
  }
}

async function tryQueue(config: Config["queue"]): Promise<string> {
  // Redis's client retries a refused connection or password until a call times out, and only logs why.
  let complaint: z.infer<typeof Complaint> | undefined;
  const warn = (fields: object) => {
    complaint ??= Complaint.safeParse(fields).data;
  };
  const queue = await openQueue(config, { ...silentLog, warn });
  try {
    const { waiting, dead } = await queue.depth();
    return `it answers, with ${count(waiting, "job")} waiting and ${count(dead, "dead letter")}`;
  } catch (error) {
    if (!complaint) throw error;
    const remedy = "Check that it is up, and the address and password in queue.url.";
    throw new Failure("unavailable", `${complaint.queue} is unavailable: ${complaint.reason}`, remedy);
  } finally {
    await queue.close();
  }
}

/** The store and the queue, where the config names them. Nothing is created. */
export async function* checkStorage({ store, queue }: Config): AsyncIterable<Check> {
  const url = store.url?.reveal() ?? "";
  const file = sqlitePath(url);
  if (file && file !== ":memory:") yield check("store", () => trySqlite(resolve(file)));
  if (url.startsWith("postgres")) yield check("store", () => tryPostgres(new URL(url)));
  if (queue.url.reveal() !== "local:") yield check("queue", () => tryQueue(queue));
}
