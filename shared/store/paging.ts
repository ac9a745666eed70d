import { type Expression, type SelectQueryBuilder, type SqlBool, sql } from "kysely";
import { Refusal } from "../domain/failure.ts";
import type { Session } from "./database.ts";
import { MOST_COUNTED, type Page, type Paging } from "./store.ts";
import type { Tables } from "./tables.ts";

export async function countMatches<Table extends keyof Tables>(
  { db }: Session,
  matches: SelectQueryBuilder<Tables, Table, object>,
): Promise<number> {
  const some = matches.select(sql.lit(1).as("one")).limit(MOST_COUNTED);
  const { rows } = await sql<{ total: number }>`select count(*) as total from ${some} as matches`.execute(db);
  return rows[0]?.total ?? 0;
}

/** PostgreSQL has no empty `in ()`. */
export function isOneOf(column: Expression<unknown>, keys: readonly string[]): Expression<SqlBool> {
  return keys.length === 0 ? sql`1 = 0` : sql`${column} in (${sql.join(keys)})`;
}

/** SQLite compiles a statement again each time a bare parameter is bound as its limit. */
export function atMost(rows: number): Expression<number> {
  return sql`${rows} + 0`;
}

export function isFiltered(filter: object): boolean {
  return Object.values(filter).some((value) => value !== undefined);
}

/** `found` was read with one more than `limit`, to learn whether a page follows. */
export async function pageOf<T>(
  found: T[],
  { limit, cursor }: Paging,
  countAll: () => Promise<number>,
  cursorOf: (last: T) => string,
): Promise<Page<T>> {
  const total = cursor === undefined && found.length <= limit ? found.length : await countAll();
  const items = found.slice(0, limit);
  const last = items.at(-1);
  return { items, total, next: found.length > limit && last ? cursorOf(last) : null };
}

export function badCursor(): Refusal {
  return new Refusal("invalid", "The cursor is not one that this list gave. Pass the `next` of a page.");
}
