import { sql } from "kysely";
import { z } from "zod";
import { keyOf, pastPrefix, wholeMs } from "./columns.ts";
import type { Session } from "./database.ts";
import { atMost } from "./paging.ts";
import { prepared } from "./prepared.ts";
import type { RecordKind, Records } from "./store.ts";

const Body = z.object({ key: z.string(), value: z.unknown().optional() });

function parse<T>(kind: RecordKind<T>, { body }: { body: string }): { key: string; value: T } {
  const { key, value } = Body.parse(JSON.parse(body));
  return { key, value: kind.schema.parse(value) };
}

const live = ({ db, dialect }: Session, kind: string) =>
  db
    .selectFrom("records")
    .select("body")
    .where("kind", "=", kind)
    .where(sql<boolean>`(expires_at is null or expires_at > ${dialect.now})`);

const findLive = prepared((session, { kind, key }: { kind: string; key: string }) =>
  live(session, kind).where("key", "=", key),
);

type Range = { kind: string; from?: string; past?: string; limit?: number };

const findInRange = prepared((session, { kind, from, past, limit }: Range) => {
  const all = live(session, kind).orderBy("key");
  const some = from && past ? all.where("key", ">=", from).where("key", "<", past) : all;
  return limit === undefined ? some : some.limit(atMost(limit));
});

const REPLACEMENT = {
  expires_at: sql.ref<number | null>("excluded.expires_at"),
  body: sql.ref<string>("excluded.body"),
};

export function recordsIn(session: Session): Records {
  const { db, dialect } = session;
  const insert = (kind: RecordKind<unknown>, key: string, value: unknown, ttlMs: number | undefined) =>
    db.insertInto("records").values({
      kind: kind.name,
      key: keyOf(key),
      expires_at: ttlMs === undefined ? null : sql<number>`${dialect.now} + ${wholeMs(ttlMs)}`,
      body: JSON.stringify({ key, value }),
    });

  return {
    async get(kind, key) {
      const [row] = (await findLive(session, { kind: kind.name, key: keyOf(key) })).rows;
      return row && parse(kind, row).value;
    },
    async list(kind, { prefix, limit } = {}) {
      const range = prefix ? { from: keyOf(prefix), past: pastPrefix(keyOf(prefix)) } : {};
      const { rows } = await findInRange(session, { kind: kind.name, ...range, limit });
      return rows.map((row) => parse(kind, row));
    },
    async put(kind, key, value, { ttlMs } = {}) {
      await insert(kind, key, value, ttlMs)
        .onConflict((taken) => taken.columns(["kind", "key"]).doUpdateSet(REPLACEMENT))
        .execute();
    },
    async putNew(kind, key, value, { ttlMs } = {}) {
      const { numInsertedOrUpdatedRows } = await insert(kind, key, value, ttlMs)
        .onConflict((taken) =>
          taken
            .columns(["kind", "key"])
            .doUpdateSet(REPLACEMENT)
            .where("records.expires_at", "<=", dialect.now),
        )
        .executeTakeFirstOrThrow();
      return numInsertedOrUpdatedRows === 1n;
    },
    async delete(kind, key) {
      await db.deleteFrom("records").where("kind", "=", kind.name).where("key", "=", keyOf(key)).execute();
    },
  };
}
