import { unescape as decodePercent } from "node:querystring";
import { Queue as Bull, Worker } from "bullmq";
import type { Config } from "../shared/config/schema.ts";
import { Job } from "../shared/domain/job.ts";
import { digest } from "../shared/domain/json.ts";
import { HOUR, SECOND } from "../shared/domain/time.ts";
import type { Log } from "../shared/log.ts";
import { brokerNamed, CALL_TIMEOUT_MS, coalescing } from "./broker.ts";
import { ATTEMPTS, type Queue } from "./queue.ts";

const DEAD_LETTERS_KEPT_MS = HOUR;

/** Bounds how long a twin can be dropped for a job that a dying worker took and never started. */
const TWIN_WINDOW_MS = 10 * SECOND;

export function bullQueue(config: Config["queue"], log: Log): Queue {
  const url = config.url.reveal();
  const remedy = "Check that Redis is up, and queue.url. The sweeper queues again what was lost.";
  const broker = brokerNamed(`Redis at ${new URL(url).host}`, remedy, log, [
    decodePercent(new URL(url).password),
  ]);
  const connection = { url, retryStrategy: (attempt: number) => Math.min(attempt * 100, SECOND) };

  const bull = new Bull<Job>(config.name, {
    connection: { ...connection, enableOfflineQueue: false, commandTimeout: CALL_TIMEOUT_MS },
    // BullMQ checks once, and a connection that dropped just then would stay unusable.
    skipVersionCheck: true,
    streams: { events: { maxLen: 100 } },
    defaultJobOptions: {
      attempts: ATTEMPTS,
      backoff: { type: "exponential", delay: config.retryAfter },
      removeOnComplete: true,
      removeOnFail: { count: 1000 },
    },
  }).on("error", broker.complain);

  const call = <T>(request: () => Promise<T>) =>
    broker.call(async (signal) => {
      await bull.waitUntilReady();
      signal.throwIfAborted();
      return request();
    });

  let worker: Worker | undefined;
  const running = new Set<Promise<void>>();

  // BullMQ silently drops a job whose id matches an active or delayed one. So no job gets an id of ours, a
  // delayed one is never deduplicated, and the key is given up before the work starts: only twins that
  // both still wait are merged.
  async function start(job: Job, handle: (job: Job) => Promise<void>): Promise<void> {
    await call(() => bull.removeDeduplicationKey(digest(job))).catch(broker.complain);
    await handle(job);
  }

  return {
    send: coalescing(async ({ kind, id }, delayMs) => {
      const job = { kind, id };
      const options =
        delayMs > 0
          ? { delay: Math.ceil(delayMs) }
          : { deduplication: { id: digest(job), ttl: TWIN_WINDOW_MS } };
      await call(() => bull.add(kind, job, options));
    }),

    async consume(handle, { concurrency }) {
      worker = new Worker(
        config.name,
        ({ data }) => {
          const work = start(Job.parse(data), handle).finally(() => running.delete(work));
          running.add(work);
          return work;
        },
        { connection: { ...connection, maxRetriesPerRequest: null }, concurrency, runRetryDelay: SECOND },
      ).on("error", broker.complain);
    },

    depth: () =>
      call(async () => {
        await bull.clean(DEAD_LETTERS_KEPT_MS, 1000, "failed");
        const { waiting = 0, failed = 0 } = await bull.getJobCounts("waiting", "failed");
        return { waiting, dead: failed };
      }),

    async close() {
      // BullMQ's own graceful close waits for Redis without a limit, so the handlers are awaited here.
      await worker?.pause(true);
      while (running.size > 0) await Promise.allSettled(running);
      await new Promise(setImmediate);
      await worker?.close(true);
      await broker.call(() => bull.close()).catch(() => void bull.disconnect());
    },
  };
}
