import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  Kysely,
  type Dialect as KyselyDialect,
  type QueryResult,
  type TransactionSettings,
} from "kysely";
import type { Session } from "./database.ts";
import type { Dialect, TransactionKind } from "./dialects.ts";
import type { Tables } from "./tables.ts";

/** Kysely's own drivers cache no statement, choose no `begin` and classify no error. These do. */
export abstract class Connection implements DatabaseConnection {
  abstract executeQuery<Row>(query: CompiledQuery): Promise<QueryResult<Row>>;
  abstract commit(): Promise<void>;
  /** Never throws, so that it cannot hide the error that called for it. */
  abstract rollback(): Promise<void>;
  abstract release(): void;

  streamQuery(): never {
    throw new Error("The store reads in pages, and never streams");
  }
}

/** Kysely hands a driver nothing but these settings, so they stand for the kind of transaction. */
const ISOLATION = { engine: "serializable", intake: "read committed", snapshot: "snapshot" } as const;

function transactionKind({ isolationLevel }: TransactionSettings): TransactionKind {
  if (isolationLevel === ISOLATION.intake) return "intake";
  return isolationLevel === ISOLATION.snapshot ? "snapshot" : "engine";
}

export function kyselyOver(
  acquireConnection: () => Promise<Connection>,
  dialect: Dialect,
  parts: Omit<KyselyDialect, "createDriver">,
): Kysely<Tables> {
  const driver: Driver = {
    acquireConnection,
    async init() {},
    async beginTransaction(connection: Connection, settings) {
      try {
        await connection.executeQuery(CompiledQuery.raw(dialect.begin[transactionKind(settings)]));
      } catch (error) {
        // A wait for the lock fails after `begin` itself has succeeded.
        await connection.rollback();
        throw error;
      }
    },
    commitTransaction: (connection: Connection) => connection.commit(),
    rollbackTransaction: (connection: Connection) => connection.rollback(),
    releaseConnection: async (connection: Connection) => connection.release(),
    async destroy() {},
  };
  return new Kysely<Tables>({ dialect: { ...parts, createDriver: () => driver } });
}

export function inTransaction<T>(
  { db, dialect }: Session,
  kind: TransactionKind,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  return db
    .transaction()
    .setIsolationLevel(ISOLATION[kind])
    .execute((transaction) => work({ db: transaction, dialect }));
}
