import { quoteAnswer } from "../shared/clients/quote.ts";
import { Failure, messageOf } from "../shared/domain/failure.ts";
import { type Job, jobKey } from "../shared/domain/job.ts";
import { formatDuration, SECOND } from "../shared/domain/time.ts";
import type { Log } from "../shared/log.ts";
import { LONGEST_DELAY_MS, type Queue } from "./queue.ts";

export const CALL_TIMEOUT_MS = 3 * SECOND;
const COMPLAIN_EVERY_MS = 30 * SECOND;

/** How calls to a broker outside this process fail. `name` holds no password, and `credentials` are masked. */
export function brokerNamed(name: string, remedy: string, log: Log, credentials: (string | undefined)[]) {
  let complainedAt = -COMPLAIN_EVERY_MS;
  const reasonOf = (error: unknown) =>
    quoteAnswer(messageOf(error instanceof AggregateError ? error.errors[0] : error), credentials, 300);

  return {
    async call<T>(request: (signal: AbortSignal) => Promise<T>, timeoutMs = CALL_TIMEOUT_MS): Promise<T> {
      const deadline = new AbortController();
      const timer = setTimeout(() => deadline.abort(), timeoutMs);
      const timeUp = new Promise<never>((_, reject) => {
        deadline.signal.onabort = () => reject(new Error(`no answer in ${formatDuration(timeoutMs)}`));
      });
      try {
        return await Promise.race([timeUp, request(deadline.signal)]);
      } catch (error) {
        throw new Failure("unavailable", `${name} is unavailable: ${reasonOf(error)}`, remedy, {
          cause: error,
        });
      } finally {
        clearTimeout(timer);
      }
    },

    /** For errors that no caller waits for. A client that keeps reconnecting would fill the log. */
    complain(error: unknown): void {
      if (performance.now() - complainedAt < COMPLAIN_EVERY_MS) return;
      complainedAt = performance.now();
      log.warn({ queue: name, reason: reasonOf(error), remedy }, "A call to the queue failed");
    },
  };
}

/**
 * Under a flood every webhook asks for the same job. While one such message is on its way, all further
 * requests share the one that follows it.
 */
export function coalescing(post: (job: Job, delayMs: number, lane: string) => Promise<void>): Queue["send"] {
  const underWay = new Map<string, { sending: Promise<void>; next?: Promise<void> }>();

  return async function send(job, delayMs = 0, lane = job.kind): Promise<void> {
    if (delayMs > LONGEST_DELAY_MS) return;
    if (delayMs > 0) return post(job, delayMs, lane);
    const key = jobKey(job);
    const twin = underWay.get(key);
    if (twin) {
      twin.next ??= twin.sending.then(() => send(job, 0, lane));
      return twin.next;
    }
    const sending = post(job, 0, lane).finally(() => underWay.delete(key));
    underWay.set(key, { sending });
    return sending;
  };
}
