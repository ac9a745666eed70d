import { Counter } from "prom-client";
import { SlowDown, Undeliverable } from "../../shared/clients/post.ts";
import { reasonOf } from "../../shared/domain/failure.ts";
import { ENGINE } from "../../shared/domain/journal.ts";
import { secretsIn } from "../../shared/domain/redact.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/domain/time.ts";
import { scrubber } from "../chatops/brief.ts";
import type { JobHandler } from "../worker/plugins.ts";
import type { Services } from "../worker/runtime.ts";
import { holds, keyIn, memories, NOTICE_JOB, outbox, REMEMBERED } from "./records.ts";
import type { Memory, Notice, Route } from "./route.ts";

const BATCH = 100;
const LONGEST_HOLD_MS = 6 * HOUR;

interface Parcel {
  keys: string[];
  notice: Notice;
}

/** In order. For a route that merges, an incident's later notices join its first. */
function parcelsOf(waiting: { key: string; value: Notice }[], merges = false): Parcel[] {
  const parcels = new Map<string, Parcel>();
  for (const { key, value } of waiting) {
    const slot = merges ? value.incident.id : key;
    const earlier = parcels.get(slot);
    const entries = [...(earlier?.notice.entries ?? []), ...value.entries];
    parcels.set(slot, { keys: [...(earlier?.keys ?? []), key], notice: { ...value, entries } });
  }
  return [...parcels.values()];
}

/** Empties one route's outbox. A notice leaves the store only after its receiver has answered. */
export function outboxSender(
  routeNamed: (name: string) => Route | undefined,
  services: Services,
): JobHandler {
  const { store, log, metrics, config } = services;
  const { records } = store;
  const scrub = scrubber(secretsIn(config));
  const attempts = new Counter({
    name: "kubemend_notices_total",
    help: "Attempts to send a notice, by route and result: sent, held, failed or refused",
    labelNames: ["route", "result"],
    registers: [metrics],
  });

  function memoryOf(route: Route, { incident }: Notice): Memory {
    const key = keyIn(route.name, incident.id);
    return {
      recall: async (schema) => schema.safeParse(await records.get(memories, key)).data,
      keep: (value) => records.put(memories, key, value, REMEMBERED),
    };
  }

  async function isOvertaken({ ifStillAt, incident: then }: Notice): Promise<boolean> {
    if (ifStillAt === undefined) return false;
    const now = await store.incident(then.id);
    return now?.status !== then.status || now.plan?.hash !== then.plan?.hash;
  }

  async function recordRefusal(route: Route, { incident }: Notice, reason: string): Promise<void> {
    log.error({ route: route.name, incident: incident.id, reason }, "A receiver refused a notice for good");
    const entry = { actor: ENGINE, type: "notice-refused", summary: `Route ${route.name}: ${reason}` };
    await store.transact(async (tx) => {
      if (await tx.incident(incident.id)) await tx.appendJournal(incident.id, [entry]);
    });
  }

  /** Gives how long to leave the receiver alone, if it did not take the notice. */
  async function attempt(route: Route, notice: Notice): Promise<number | undefined> {
    const count = (result: string) => attempts.inc({ route: route.name, result });
    try {
      await route.send(notice, memoryOf(route, notice));
      count("sent");
    } catch (error) {
      if (error instanceof SlowDown) {
        count("held");
        return Math.min(Math.max(error.waitMs, SECOND), LONGEST_HOLD_MS);
      }
      const reason = scrub(reasonOf(error));
      if (!(error instanceof Undeliverable)) {
        count("failed");
        throw new Error(`Notices to ${route.name} wait: ${reason}`);
      }
      count("refused");
      await recordRefusal(route, notice, reason);
    }
    return undefined;
  }

  return {
    kind: NOTICE_JOB,
    async run(name, { signal }) {
      const waiting = await records.list(outbox, { prefix: keyIn(name), limit: BATCH });
      if (waiting.length === 0) return null;
      const now = await store.now();
      const route = routeNamed(name);
      // During a rollout, another worker's config may have this route.
      if (!route) return now + MINUTE;
      const heldUntil = (await records.get(holds, name)) ?? 0;
      if (heldUntil > now) return heldUntil;

      const due = waiting.filter(({ value }) => (value.ifStillAt ?? now) <= now);
      for (const { keys, notice } of parcelsOf(due, route.merges)) {
        if (signal.aborted) return now;
        const waitMs = (await isOvertaken(notice)) ? undefined : await attempt(route, notice);
        if (waitMs !== undefined) {
          const until = (await store.now()) + waitMs;
          await records.put(holds, name, until, { ttlMs: waitMs });
          return until;
        }
        await store.transact(async (tx) => {
          for (const key of keys) await tx.records.delete(outbox, key);
        });
      }
      return due.length === BATCH ? now : earliestDelayed(waiting, now);
    },
  };
}

function earliestDelayed(waiting: { value: Notice }[], now: number): number | null {
  const times = waiting.flatMap(({ value: { ifStillAt = now } }) => (ifStillAt > now ? ifStillAt : []));
  return times.length === 0 ? null : Math.min(...times);
}
