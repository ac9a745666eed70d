import { sql } from "kysely";
import { Failure } from "../../domain/failure.ts";
import type { Database, Session } from "../database.ts";
import { initial } from "../migrations/001-initial.ts";

/** A migration's number is its place in this list. One that has shipped is never edited. */
const MIGRATIONS = [initial];

async function storedVersion({ db, dialect }: Session): Promise<number> {
  if ((await dialect.isSetUp.execute(db)).rows.length === 0) return 0;
  const newest = db.selectFrom("migrations").select("version").orderBy("version", "desc").limit(1);
  return (await newest.executeTakeFirst())?.version ?? 0;
}

function refuseNewer(version: number, { label }: Database): void {
  if (version <= MIGRATIONS.length) return;
  throw new Failure(
    "refused",
    `The store at ${label} has format ${version}, and this kubemend knows only up to ${MIGRATIONS.length}`,
    "Run the newer kubemend that wrote it, or restore a backup from before the upgrade.",
  );
}

/** Only reads. Zero for a database that holds no store yet. Throws for one that a newer kubemend wrote. */
export async function usableVersion(database: Database): Promise<number> {
  const version = await storedVersion(database);
  refuseNewer(version, database);
  return version;
}

/** Safe to run from many processes at once. A store that is up to date is only read. */
export async function migrate(database: Database): Promise<void> {
  if ((await usableVersion(database)) === MIGRATIONS.length) return;

  await database.transaction("engine", async (session) => {
    const { db, dialect } = session;
    await sql`create table if not exists migrations (
      version integer not null primary key, applied_at bigint not null)`.execute(db);
    let version = await storedVersion(session);
    refuseNewer(version, database);
    for (const migration of MIGRATIONS.slice(version)) {
      for (const statement of migration(dialect)) await sql.raw(statement).execute(db);
      await db.insertInto("migrations").values({ version: ++version, applied_at: dialect.now }).execute();
    }
  });
}
