import { createRequire } from "node:module";
import { type MessagePort, Worker } from "node:worker_threads";
import Sqlite from "better-sqlite3";
import type { QueryResult } from "kysely";
import { Failure, messageOf } from "../domain/failure.ts";
import type { Statement } from "./database.ts";
import { SQLITE_CLOCK } from "./dialects.ts";
import { nextTurn } from "./slices.ts";

/** One connection to the file, on this thread or another. */
export interface SqliteFile {
  readonly inTransaction: boolean;
  run(statement: Statement): QueryResult<never> | Promise<QueryResult<never>>;
  close(): void | Promise<void>;
}

// The next two functions are sent to the thread as source text, so that it needs no file of its own in any
// bundle and loads nothing but SQLite. They may use only their arguments.

export function onThisThread(file: Sqlite.Database) {
  const statements = new Map<string, Sqlite.Statement<unknown[], never>>();
  return {
    get inTransaction() {
      return file.inTransaction;
    },
    run({ sql, parameters }: Statement): QueryResult<never> {
      let statement = statements.get(sql);
      if (!statement) {
        if (statements.size >= 400) statements.clear();
        statement = file.prepare<unknown[], never>(sql);
        statements.set(sql, statement);
      }
      if (statement.reader) return { rows: statement.all(parameters) };
      return { rows: [], numAffectedRows: BigInt(statement.run(parameters).changes) };
    },
    close: () => void file.close(),
  };
}

interface Setup {
  path: string;
  settings: readonly string[];
  clockName: string;
}
type Request = (Statement & { now: number }) | "more" | "close";
type Reply = { inTransaction: boolean } & (
  | { result: QueryResult<never>; more: boolean }
  | { error: { message: string; code: string | undefined } }
);

function answer(port: MessagePort, setup: Setup, Database: typeof Sqlite, wrap: typeof onThisThread): void {
  const opened = new Database(setup.path, { timeout: 2000, fileMustExist: true });
  let now = 0;
  opened.function(setup.clockName, () => now);
  for (const setting of setup.settings) opened.pragma(setting);
  const file = wrap(opened);
  let result: QueryResult<never> = { rows: [] };
  const reply = (message: Reply) => port.postMessage(message);

  port.on("message", (request: Request) => {
    if (request === "close") {
      file.close();
      return port.close();
    }
    try {
      if (request !== "more") {
        now = request.now;
        result = file.run(request);
      }
      // Taking a message in holds the other thread up, so a long answer goes in parts.
      const part = { ...result, rows: result.rows.splice(0, 100) };
      reply({ result: part, more: result.rows.length > 0, inTransaction: file.inTransaction });
    } catch (error) {
      const code = error instanceof Database.SqliteError ? error.code : undefined;
      const message = error instanceof Error ? error.message : String(error);
      reply({ error: { message, code }, inTransaction: file.inTransaction });
    }
  });
}

const IDLE_MS = 30_000;

/** A connection on a thread of its own, for one caller at a time. The thread lives only while it has work. */
export class SqliteThread implements SqliteFile {
  inTransaction = false;
  readonly #setup: Setup;
  readonly #clock: () => number;
  #worker: Worker | undefined;
  #waiting: { resolve(reply: Reply): void; reject(error: unknown): void } | undefined;
  #idle: NodeJS.Timeout | undefined;
  #ended: Promise<unknown> | undefined;

  constructor(path: string, settings: readonly string[], clock: () => number) {
    this.#setup = { path, settings, clockName: SQLITE_CLOCK };
    this.#clock = clock;
  }

  #start(): Worker {
    const source = `const { parentPort, workerData } = require("node:worker_threads");
      (${answer})(parentPort, workerData, require(workerData.library), ${onThisThread});`;
    const library = createRequire(import.meta.url).resolve("better-sqlite3");
    const worker = new Worker(source, { eval: true, execArgv: [], workerData: { ...this.#setup, library } });
    return worker
      .on("message", (reply: Reply) => this.#waiting?.resolve(reply))
      .on("error", (error) => {
        if (this.#worker !== worker) return;
        this.#worker = undefined;
        this.inTransaction = false;
        const reason = `The thread that reads the store at ${this.#setup.path} failed: ${messageOf(error)}`;
        this.#waiting?.reject(new Failure("unavailable", reason, "Try again.", { cause: error }));
      });
  }

  async #ask(request: Request) {
    clearTimeout(this.#idle);
    this.#worker ??= this.#start();
    const worker = this.#worker;
    worker.ref();
    try {
      const reply = await new Promise<Reply>((resolve, reject) => {
        this.#waiting = { resolve, reject };
        worker.postMessage(request);
      });
      this.inTransaction = reply.inTransaction;
      if ("result" in reply) return reply;
      const { message, code } = reply.error;
      throw code ? new Sqlite.SqliteError(message, code) : new Error(message);
    } finally {
      worker.unref();
      if (!this.inTransaction) this.#idle = setTimeout(() => this.close(), IDLE_MS).unref();
    }
  }

  async run({ sql, parameters }: Statement): Promise<QueryResult<never>> {
    let { result, more } = await this.#ask({ sql, parameters, now: this.#clock() });
    while (more) {
      // A port hands over all that has arrived in one turn, and the next part would arrive within it.
      await nextTurn();
      const next = await this.#ask("more");
      result.rows.push(...next.result.rows);
      more = next.more;
    }
    return result;
  }

  async close(): Promise<void> {
    clearTimeout(this.#idle);
    const worker = this.#worker;
    this.#worker = undefined;
    if (worker) {
      this.#ended = new Promise((resolve) => worker.once("exit", resolve));
      worker.ref();
      worker.postMessage("close" satisfies Request);
    }
    await this.#ended;
  }
}
