import { CompiledQuery, type Driver, Kysely, type Dialect as KyselyDialect, type QueryResult } from "kysely";
import type { Session, Statement } from "./database.ts";
import type { Dialect, TransactionKind } from "./dialects.ts";
import type { Tables } from "./tables.ts";

/** Kysely's own drivers cache no statement, choose no `begin` and classify no error. These do. */
export interface Connection {
  run<Row>(query: Statement): Promise<QueryResult<Row>>;
  commit(): Promise<void>;
  /** Never throws, so that it cannot hide the error that called for it. */
  rollback(): Promise<void>;
  release(): void;
}

/** A session in which each query takes a connection of its own. */
export interface Pool extends Session {
  inTransaction<T>(kind: TransactionKind, work: (session: Session) => Promise<T>): Promise<T>;
}

type Syntax = Omit<KyselyDialect, "createDriver">;

const nothing = async () => {};
function unsupported(): never {
  throw new Error("The store reads in pages, and begins its own transactions");
}

function sessionOver(run: Session["run"], dialect: Dialect, syntax: Syntax): Session {
  const driver: Driver = {
    acquireConnection: async () => ({ executeQuery: run, streamQuery: unsupported }),
    releaseConnection: nothing,
    init: nothing,
    destroy: nothing,
    beginTransaction: unsupported,
    commitTransaction: unsupported,
    rollbackTransaction: unsupported,
  };
  return { db: new Kysely<Tables>({ dialect: { ...syntax, createDriver: () => driver } }), dialect, run };
}

/** Sends a transaction's queries one at a time, and none once its work has ended. */
async function within<T>(connection: Connection, work: (run: Session["run"]) => Promise<T>): Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  let ended = false;
  try {
    return await work(<Row>(query: Statement) => {
      if (ended) return Promise.reject(new Error("The transaction has ended"));
      const run = () => connection.run<Row>(query);
      const result = last.then(run, run);
      last = result;
      return result;
    });
  } finally {
    ended = true;
    await last.catch(nothing);
  }
}

export function poolOver(acquire: () => Promise<Connection>, dialect: Dialect, syntax: Syntax): Pool {
  async function run<Row>(query: Statement) {
    const connection = await acquire();
    try {
      return await connection.run<Row>(query);
    } finally {
      connection.release();
    }
  }

  return {
    ...sessionOver(run, dialect, syntax),
    async inTransaction(kind, work) {
      const connection = await acquire();
      try {
        // A wait for the lock can fail after `begin` itself has succeeded, so that is rolled back too.
        await connection.run(CompiledQuery.raw(dialect.begin[kind]));
        const result = await within(connection, (own) => work(sessionOver(own, dialect, syntax)));
        await connection.commit();
        return result;
      } catch (error) {
        await connection.rollback();
        throw error;
      } finally {
        connection.release();
      }
    },
  };
}
