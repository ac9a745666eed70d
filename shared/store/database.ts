import type { CompiledQuery, Kysely, QueryResult } from "kysely";
import type { Dialect, TransactionKind } from "./dialects.ts";
import type { Tables } from "./tables.ts";

export type Statement = Pick<CompiledQuery, "sql" | "parameters">;

/** Where a query runs: inside a transaction, or by itself. */
export interface Session {
  db: Kysely<Tables>;
  dialect: Dialect;
  /** For a query that is built already. It spares the hot paths the layers of `db`. */
  run<Row>(statement: Statement): Promise<QueryResult<Row>>;
}

/** What the database knows of its disk. */
export interface Room {
  /** Inside a transaction. Throws if that would use up the room that pruning needs. */
  admit(kind: "intake" | "engine"): void;
  /** The bytes that pruning should free, whatever the limits say. */
  shortfall(): number;
  keepReserve(): Promise<void>;
}

/** For a database that cannot see its disk, or has none. */
export const UNKNOWN_ROOM: Room = { admit() {}, shortfall: () => 0, async keepReserve() {} };

/** An outage of any kind surfaces as `Failure("unavailable")`, and the next call tries afresh. */
export interface Database extends Session {
  /** For messages. It holds no password. */
  label: string;
  /** For writes that a power cut may take back. They reach the disk with the next commit of any other kind. */
  unsynced: Session;
  /** For reads that may take long. They hold up neither this thread nor a write. */
  background: Session;
  room: Room;
  /** Resolves once the commit is on disk, unless it is `repeatable`, and so may be `unsynced`. */
  transaction<T>(
    kind: TransactionKind,
    work: (session: Session) => Promise<T>,
    options?: { repeatable: boolean },
  ): Promise<T>;
  /** An `engine` transaction that frees room. It runs in the background, and may use the reserve. */
  freeing<T>(work: (session: Session) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export type Value = string | number | null;

/**
 * Runs a statement over many rows, a chunk at a time. `statement` is given the chunk's `values (…), (…)`.
 * This is the hot path, where Kysely's builder would cost more than the database does.
 */
export async function overRows<Result = never>(
  { run, dialect }: Session,
  rows: readonly (readonly Value[])[],
  statement: (values: string) => string,
): Promise<{ found: Result[]; changed: number }> {
  const found: Result[] = [];
  let changed = 0;
  for (let start = 0; start < rows.length; start += dialect.rowsPerStatement) {
    const parameters: Value[] = [];
    const tuples = rows
      .slice(start, start + dialect.rowsPerStatement)
      .map((row) => `(${row.map((value) => dialect.placeholder(parameters.push(value))).join(",")})`);
    const result = await run<Result>({ sql: statement(`values ${tuples.join(",")}`), parameters });
    found.push(...result.rows);
    changed += Number(result.numAffectedRows ?? 0);
  }
  return { found, changed };
}

/** The rows must have their columns in one order. */
export async function insertRows<Table extends keyof Tables>(
  session: Session,
  table: Table,
  rows: readonly Tables[Table][],
): Promise<void> {
  const columns = Object.keys(rows[0] ?? {}).map((name) => `"${name}"`);
  await overRows(session, rows.map(Object.values), (values) => `insert into ${table} (${columns}) ${values}`);
}
