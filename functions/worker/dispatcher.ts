import type { Sender } from "../../queues/queue.ts";
import { messageOf } from "../../shared/domain/failure.ts";
import { type Job, jobKey } from "../../shared/domain/job.ts";
import { MINUTE } from "../../shared/domain/time.ts";
import type { Log } from "../../shared/log.ts";

export const POLL = "poll";

/** Later wake-ups are left to the sweeper, which keeps the queue short. */
const LONGEST_DELAY_MS = MINUTE;

/** Tells the queue about jobs that the store has already. Nothing waits for it, and its failure loses nothing. */
export class Dispatcher {
  readonly #queue: Sender;
  readonly #log: Log;
  readonly #sending = new Set<Promise<void>>();
  // Polls belong to the watch role, so no worker may be sent one.
  readonly #bypasses = new Map<string, (job: Job, delayMs: number) => void>([[POLL, () => {}]]);

  constructor(queue: Sender, log: Log) {
    this.#queue = queue;
    this.#log = log;
  }

  /** Keeps a kind of job out of the queue. */
  bypass(kind: string, deliver: (job: Job, delayMs: number) => void): void {
    this.#bypasses.set(kind, deliver);
  }

  /** Workers are shared fairly between lanes. */
  send(job: Job, delayMs = 0, lane?: string): void {
    if (delayMs > LONGEST_DELAY_MS) return;
    const bypass = this.#bypasses.get(job.kind);
    if (bypass) {
      bypass(job, delayMs);
      return;
    }
    const sending = this.#queue
      .send(job, Math.max(0, Math.ceil(delayMs)), lane)
      .catch((error: unknown) => {
        this.#log.warn(
          { job: jobKey(job), error: messageOf(error) },
          "not queued; the sweeper will try again",
        );
      })
      .finally(() => this.#sending.delete(sending));
    this.#sending.add(sending);
  }

  /** For a host that is frozen as soon as it answers. */
  async settled(): Promise<void> {
    await Promise.all(this.#sending);
  }
}
