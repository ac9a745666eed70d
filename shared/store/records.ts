import { sql } from "kysely";
import { z } from "zod";
import { keyOf, pastPrefix, wholeMs } from "./columns.ts";
import type { Session } from "./database.ts";
import type { RecordKind, Records } from "./store.ts";

const Body = z.object({ key: z.string(), value: z.unknown().optional() });

function parse<T>(kind: RecordKind<T>, { body }: { body: string }): { key: string; value: T } {
  const { key, value } = Body.parse(JSON.parse(body));
  return { key, value: kind.schema.parse(value) };
}

export function recordsIn({ db, dialect }: Session): Records {
  const live = (kind: RecordKind<unknown>) =>
    db
      .selectFrom("records")
      .select("body")
      .where("kind", "=", kind.name)
      .where(sql<boolean>`(expires_at is null or expires_at > ${dialect.now})`);

  const insert = (kind: RecordKind<unknown>, key: string, value: unknown, ttlMs: number | undefined) =>
    db.insertInto("records").values({
      kind: kind.name,
      key: keyOf(key),
      expires_at: ttlMs === undefined ? null : sql<number>`${dialect.now} + ${wholeMs(ttlMs)}`,
      body: JSON.stringify({ key, value }),
    });

  const replacement = {
    expires_at: sql.ref<number | null>("excluded.expires_at"),
    body: sql.ref<string>("excluded.body"),
  };

  return {
    async get(kind, key) {
      const row = await live(kind).where("key", "=", keyOf(key)).executeTakeFirst();
      return row && parse(kind, row).value;
    },
    async list(kind, { prefix, limit } = {}) {
      let query = live(kind).orderBy("key");
      if (prefix)
        query = query.where("key", ">=", keyOf(prefix)).where("key", "<", pastPrefix(keyOf(prefix)));
      if (limit !== undefined) query = query.limit(limit);
      return (await query.execute()).map((row) => parse(kind, row));
    },
    async put(kind, key, value, { ttlMs } = {}) {
      await insert(kind, key, value, ttlMs)
        .onConflict((taken) => taken.columns(["kind", "key"]).doUpdateSet(replacement))
        .execute();
    },
    async putNew(kind, key, value, { ttlMs } = {}) {
      const { numInsertedOrUpdatedRows } = await insert(kind, key, value, ttlMs)
        .onConflict((taken) =>
          taken
            .columns(["kind", "key"])
            .doUpdateSet(replacement)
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
