import { sql } from "kysely";
import { z } from "zod";
import { keyOf, pastPrefix, wholeMs } from "./columns.ts";
import type { Session } from "./database.ts";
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
      let query = live(session, kind.name).orderBy("key");
      if (prefix)
        query = query.where("key", ">=", keyOf(prefix)).where("key", "<", pastPrefix(keyOf(prefix)));
      if (limit !== undefined) query = query.limit(limit);
      return (await query.execute()).map((row) => parse(kind, row));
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
