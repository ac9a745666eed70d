import { type Job, jobKey } from "../shared/domain/job.ts";
import { ATTEMPTS, type Handler, LONGEST_DELAY_MS, type Queue } from "./queue.ts";

interface Message {
  job: Job;
  lane: string;
  attempt: number;
}

interface Running {
  key: string;
  lane: string;
}

const SLICE_MS = 5;

/**
 * The queue inside one process. Twins that wait are one message, and twins never run at once. The lane with
 * the fewest running jobs goes next, and none may take the last quarter of the workers.
 */
export function localQueue(retryAfterMs = 100): Queue {
  const waiting = new Map<string, Message>();
  /** Job keys, oldest first. A lane moves to the back when it is served. */
  const lanes = new Map<string, Set<string>>();
  const running = new Map<Running, Promise<void>>();
  const timers = new Set<NodeJS.Timeout>();
  const dead = new Set<string>();
  let consumer: { handle: Handler; concurrency: number } | undefined;
  let dispatchDue = false;
  let sliceEndsAt = 0;
  let closed = false;

  function add(message: Message, delayMs = 0): void {
    if (closed || delayMs > LONGEST_DELAY_MS) return;
    if (delayMs > 0) {
      // A timer can fire a millisecond early, when the store would not yet hand the job out.
      const timer = setTimeout(() => timers.delete(timer) && add(message), Math.ceil(delayMs) + 1);
      timers.add(timer);
      return;
    }
    const key = jobKey(message.job);
    if (waiting.has(key)) return;
    waiting.set(key, message);
    lanes.set(message.lane, (lanes.get(message.lane) ?? new Set<string>()).add(key));
    dispatchSoon();
  }

  function dispatch(): void {
    dispatchDue = false;
    while (consumer && !closed && running.size < consumer.concurrency) {
      const message = takeNext(consumer.concurrency);
      if (!message) break;
      const worker = { key: jobKey(message.job), lane: message.lane };
      running.set(worker, deliver(message, worker, consumer.handle));
    }
  }

  /** SQLite never yields, so a chain of jobs would keep HTTP waiting. It gets a turn of its own, and a slice of time. */
  function dispatchSoon(): void {
    if (dispatchDue) return;
    dispatchDue = true;
    if (performance.now() < sliceEndsAt) queueMicrotask(dispatch);
    else
      setImmediate(() => {
        sliceEndsAt = performance.now() + SLICE_MS;
        dispatch();
      });
  }

  function firstIdle(keys: Set<string>): Message | undefined {
    const busy = [...running.keys()].map(({ key }) => key);
    for (const key of keys) if (!busy.includes(key)) return waiting.get(key);
    return undefined;
  }

  function takeNext(concurrency: number): Message | undefined {
    const load = new Map<string, number>();
    for (const { lane } of running.keys()) load.set(lane, (load.get(lane) ?? 0) + 1);
    let next: Message | undefined;
    let least = Math.max(1, Math.floor(concurrency * 0.75));
    for (const [lane, keys] of lanes) {
      const busy = load.get(lane) ?? 0;
      const candidate = busy < least ? firstIdle(keys) : undefined;
      if (candidate) [next, least] = [candidate, busy];
      if (least === 0) break;
    }
    if (!next) return undefined;

    const keys = lanes.get(next.lane);
    keys?.delete(jobKey(next.job));
    waiting.delete(jobKey(next.job));
    lanes.delete(next.lane);
    if (keys?.size) lanes.set(next.lane, keys);
    return next;
  }

  async function deliver(message: Message, worker: Running, handle: Handler): Promise<void> {
    const { job, attempt } = message;
    function goesOn(next: Job, lane = next.kind): void {
      Object.assign(worker, { key: jobKey(next), lane });
      dispatchSoon();
    }
    try {
      await Promise.resolve().then(() => handle(job, goesOn));
      dead.delete(jobKey(job));
    } catch {
      if (attempt < ATTEMPTS) add({ ...message, attempt: attempt + 1 }, retryAfterMs * 2 ** (attempt - 1));
      else dead.add(jobKey(job));
    }
    running.delete(worker);
    dispatchSoon();
  }

  return {
    async send(job, delayMs, lane = job.kind) {
      add({ job, lane, attempt: 1 }, delayMs);
    },
    async consume(handle, { concurrency }) {
      consumer = { handle, concurrency };
      dispatchSoon();
    },
    depth: async () => ({ waiting: waiting.size, dead: dead.size }),
    async close() {
      closed = true;
      for (const timer of timers) clearTimeout(timer);
      await Promise.all(running.values());
    },
  };
}
