import { randomBytes, randomUUID } from "node:crypto";
import { z } from "zod";
import { Failure } from "../domain/failure.ts";
import { SECOND } from "../domain/time.ts";
import type { Database, Session } from "./database.ts";
import { recordsIn } from "./records.ts";
import type { Health, Outage, RecordKind } from "./store.ts";

/** On a disk that is nearly full some writes still succeed, so one of them does not end an outage. */
const QUIET_MS = 5 * SECOND;

const TRIAL: RecordKind<string> = { name: "trial-write", schema: z.string() };

/** The same database, which refuses a transaction that it has no room for, and remembers those that fail. */
export function withHealth(given: Database): { database: Database; health: Health } {
  let outage: Outage | undefined;

  const transaction: Database["transaction"] = async (kind, work, options) => {
    if (kind === "snapshot") return given.transaction(kind, work);
    try {
      const admitted = (session: Session) => {
        given.room.admit(kind);
        return work(session);
      };
      return await given.transaction(kind, admitted, options);
    } catch (error) {
      if (error instanceof Failure && error.kind === "unavailable")
        outage = { since: outage?.since ?? Date.now(), lastAt: Date.now(), failure: error };
      throw error;
    }
  };

  async function check(): Promise<void> {
    await given.room.keepReserve();
    // A small row would fit into a page that PostgreSQL has already, and so show nothing of a full disk.
    const [key, value] = [randomUUID(), outage ? randomBytes(256 * 1024).toString("base64") : ""];
    await transaction("intake", async (session) => {
      const records = recordsIn(session);
      await records.put(TRIAL, key, value);
      await records.delete(TRIAL, key);
    });
    if (outage && Date.now() - outage.lastAt >= QUIET_MS) outage = undefined;
  }

  return {
    database: { ...given, transaction },
    health: {
      outage: () => outage,
      check: () => check().catch(() => {}),
      isShortOfRoom: () => given.room.shortfall() > 0,
    },
  };
}
