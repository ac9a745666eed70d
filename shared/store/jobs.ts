import { randomUUID } from "node:crypto";
import { type RawBuilder, sql } from "kysely";
import { Job, jobKey } from "../domain/job.ts";
import { now } from "./clock.ts";
import { keyOf, wholeMs } from "./columns.ts";
import { type Database, overRows, type Session } from "./database.ts";
import { prepared } from "./prepared.ts";
import type { Jobs, Lease } from "./store.ts";

// A claim empties `due_at`, so under a lease it holds only a wake-up that was asked for since.

const rowKey = (job: Job) => keyOf(jobKey(job));
const bodyOf = ({ kind, id }: Job) => JSON.stringify({ kind, id });

export async function wakeJobs(session: Session, jobs: readonly Job[], at?: number): Promise<void> {
  const dueAt = at === undefined ? await now(session) : wholeMs(at);
  await overRows(
    session,
    jobs
      .toSorted((a, b) => (jobKey(a) < jobKey(b) ? -1 : 1))
      .map((job) => [rowKey(job), bodyOf(job), dueAt, 0]),
    (values) => `insert into jobs (key, body, due_at, failures) ${values} on conflict (key)
      do update set due_at = excluded.due_at where jobs.due_at is null or jobs.due_at > excluded.due_at`,
  );
}

type Held = { key: string; token: string };
const heldAs = ({ job, token }: Lease): Held => ({ key: rowKey(job), token });
const isHeld = ({ key, token }: Held) => sql<boolean>`key = ${key} and token = ${token}`;

const findHeld = prepared(({ db }, held: Held) => db.selectFrom("jobs").select("key").where(isHeld(held)));
const deleteFinished = prepared(({ db }, held: Held) =>
  db.deleteFrom("jobs").where(isHeld(held)).where("due_at", "is", null),
);

export async function holds(session: Session, lease: Lease): Promise<boolean> {
  return (await findHeld(session, heldAs(lease))).rows.length > 0;
}

const takeWhen = (free: RawBuilder<unknown>) =>
  prepared(({ db, dialect }, { key, token, ttlMs }: Held & { ttlMs: number }) =>
    db
      .updateTable("jobs")
      .set({ token, leased_until: sql`${dialect.now} + ${ttlMs}`, due_at: null, failures: sql`failures + 1` })
      .where(sql<boolean>`key = ${key} and ${free} <= ${dialect.now}`)
      .returning("failures"),
  );
const TAKE_FROM = {
  nobody: takeWhen(sql`token is null and due_at`),
  "lapsed holder": takeWhen(sql`leased_until`),
};

async function take(
  session: Session,
  job: Job,
  ttlMs: number,
  from: keyof typeof TAKE_FROM,
): Promise<Lease | undefined> {
  const token = randomUUID();
  const { rows } = await TAKE_FROM[from](session, { key: rowKey(job), token, ttlMs: wholeMs(ttlMs) });
  return rows[0] && { job, token, failures: rows[0].failures - 1 };
}

export function jobsIn(database: Database): Jobs {
  // A power cut that takes back a claim or a release also ends its holder, and leaves the job due.
  const { db, dialect } = database.unsynced;
  const leased = (lease: Lease) => isHeld(heldAs(lease));

  return {
    wake: (job, at) => wakeJobs(database, [job], at),

    async ensure(job) {
      await database.db
        .insertInto("jobs")
        .values({ key: rowKey(job), body: bodyOf(job), due_at: dialect.now, failures: 0 })
        .onConflict((taken) => taken.column("key").doNothing())
        .execute();
    },

    async claim(job, ttlMs) {
      const lease = await take(database.unsynced, job, ttlMs, "nobody");
      if (lease) return lease;
      const row = await db
        .selectFrom("jobs")
        .select(["due_at", "leased_until", dialect.now.as("now")])
        .where("key", "=", rowKey(job))
        .executeTakeFirst();
      if (!row) return { retryAt: null };
      if (row.leased_until === null) return { retryAt: row.due_at };
      if (row.leased_until > row.now) return { retryAt: row.leased_until };
      // Taken under the engine's lock, so a transaction that has passed the old lease's fence ends first.
      const taken = await database.transaction("engine", (tx) => take(tx, job, ttlMs, "lapsed holder"));
      return taken ?? { retryAt: row.now + ttlMs };
    },

    async renew(lease, ttlMs) {
      const { numUpdatedRows } = await db
        .updateTable("jobs")
        .set({ leased_until: sql`${dialect.now} + ${wholeMs(ttlMs)}` })
        .where(leased(lease))
        .executeTakeFirstOrThrow();
      return numUpdatedRows > 0n;
    },

    async release(lease, nextAt, failed = false) {
      if (nextAt === null) {
        const { numAffectedRows } = await deleteFinished(database.unsynced, heldAs(lease));
        if (numAffectedRows) return null;
      }
      const next = nextAt === null ? null : wholeMs(nextAt);
      const row = await db
        .updateTable("jobs")
        .set({
          token: null,
          leased_until: null,
          due_at: sql`case when due_at is null or due_at > ${next} then ${next} else due_at end`,
          ...(failed ? {} : { failures: 0 }),
        })
        .where(leased(lease))
        .returning("due_at")
        .executeTakeFirst();
      return row?.due_at ?? null;
    },

    async due(by, limit) {
      const dueAt = sql<number>`coalesce(leased_until, due_at)`;
      const rows = await db
        .selectFrom("jobs")
        .select(["body", "failures", dueAt.as("due")])
        .where(sql<boolean>`leased_until <= ${dialect.now} or (token is null and due_at <= ${wholeMs(by)})`)
        .orderBy("due")
        .limit(limit)
        .execute();
      return rows.map(({ body, due, failures }) => ({
        job: Job.parse(JSON.parse(body)),
        dueAt: due,
        failures,
      }));
    },
  };
}
