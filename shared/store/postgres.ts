import { PostgresAdapter, PostgresIntrospector, PostgresQueryCompiler, type QueryResult } from "kysely";
import pg from "pg";
import { Failure, messageOf } from "../domain/failure.ts";
import { type Database, type Statement, UNKNOWN_ROOM } from "./database.ts";
import { postgres } from "./dialects.ts";
import { type Connection, poolOver } from "./driver.ts";
import { Mutex } from "./mutex.ts";

const RETRY = "Check that PostgreSQL is up and can be reached. kubemend reconnects by itself.";

/** By SQLSTATE. Any other error that the server reports is a fault in the query. */
const OUTAGES: [code: RegExp, remedy: string][] = [
  [/^53/, "Give PostgreSQL more disk, memory or connections."],
  [/^(28|3D|42501)/, "Check the user, password and database in store.url, and that user's rights."],
  [/^25006/, "Point store.url at the primary, and not at a standby."],
  // A deadlock, a lock time-out, or a signal that was pruned as its repeat arrived.
  [/^(40|55P03|23503)/, "Try again."],
  [/^(08|57|58|25P0[34]|XX)/, RETRY],
];

function classify(error: unknown, label: string): unknown {
  const code = error instanceof pg.DatabaseError ? (error.code ?? "") : undefined;
  const remedy = code === undefined ? RETRY : OUTAGES.find(([pattern]) => pattern.test(code))?.[1];
  if (!remedy) return error;
  // A name with several addresses fails with one error for each, and no message of its own.
  const why = messageOf(error instanceof AggregateError ? error.errors[0] : error);
  return new Failure("unavailable", `The store at ${label} is unavailable: ${why}`, remedy, { cause: error });
}

class PostgresConnection implements Connection {
  readonly #client: pg.PoolClient;
  readonly #label: string;
  /** After an outage the session's state is unknown, so it takes no further query and is thrown away. */
  #outage: Failure | undefined;

  constructor(client: pg.PoolClient, label: string) {
    this.#client = client;
    this.#label = label;
  }

  async #query(text: string, values: readonly unknown[] = []): Promise<pg.QueryResult> {
    if (this.#outage) throw this.#outage;
    try {
      return await this.#client.query(text, [...values]);
    } catch (error) {
      const failure = classify(error, this.#label);
      if (failure instanceof Failure) this.#outage = failure;
      throw failure;
    }
  }

  async run<Row>({ sql, parameters }: Statement): Promise<QueryResult<Row>> {
    const { rows = [], rowCount } = await this.#query(sql, parameters);
    return { rows, numAffectedRows: BigInt(rowCount ?? 0) };
  }

  async commit(): Promise<void> {
    const { command } = await this.#query("commit");
    if (command === "ROLLBACK") throw new Error("A statement failed, so its transaction was rolled back");
  }

  async rollback(): Promise<void> {
    await this.#query("rollback").catch(() => {});
  }

  release(): void {
    this.#client.release(this.#outage);
  }
}

function openPool(url: string, label: string, limits: { max: number; query_timeout: number }) {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  const pool = new pg.Pool({
    ...limits,
    connectionString: url,
    fallback_application_name: "kubemend",
    connectionTimeoutMillis: 5000,
    idleTimeoutMillis: 60_000,
    keepAlive: true,
    types,
  });
  // A lost connection fails its next query. Unheard, these events would end the process.
  pool.on("error", () => {});
  pool.on("connect", (client) => client.on("error", () => {}));

  const acquire = async () => {
    try {
      return new PostgresConnection(await pool.connect(), label);
    } catch (error) {
      throw classify(error, label);
    }
  };
  const session = poolOver(acquire, postgres, {
    createAdapter: () => new PostgresAdapter(),
    createQueryCompiler: () => new PostgresQueryCompiler(),
    createIntrospector: (of) => new PostgresIntrospector(of),
  });
  return { session, end: async () => (pool.ending ? undefined : pool.end()) };
}

export function openPostgres(url: URL): Database {
  const label = `postgres://${url.host}${url.pathname}`;
  const shared = openPool(url.href, label, { max: 8, query_timeout: 30_000 });
  // Intake has a connection of its own, so a pool full of waiting workers cannot hold it up.
  const intake = openPool(url.href, label, { max: 1, query_timeout: 8000 });
  // One session a process asks for the lock. A frozen process thus holds it once, and not once for each.
  const turn = new Mutex();

  const transaction: Database["transaction"] = async (kind, work) => {
    if (kind !== "engine") return (kind === "intake" ? intake : shared).session.inTransaction(kind, work);
    await turn.lock();
    try {
      return await shared.session.inTransaction(kind, work);
    } finally {
      turn.unlock();
    }
  };

  return {
    ...shared.session,
    label,
    // Skipping the sync would take a transaction, and so more round trips than it saves.
    unsynced: shared.session,
    background: shared.session,
    room: UNKNOWN_ROOM,
    transaction,
    freeing: (work) => transaction("engine", work),
    async close() {
      await Promise.all([shared.end(), intake.end()]);
    },
  };
}
