import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { type Job, jobKey } from "../../../shared/domain/job.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { transact } from "../change.ts";
import type { WatchContext, Watcher } from "../parts.ts";
import { requestPatrol } from "../patrol.ts";
import { acceptSignals } from "../reception.ts";
import { noteAnswer, noteProblem } from "../sources.ts";
import type { Workshop } from "../workshop.ts";
import { POLL } from "./dispatcher.ts";
import { LOCK, tryHold } from "./lease.ts";
import { repeat } from "./repeat.ts";
import { backOffMs, type Runner } from "./runner.ts";
import type { EngineJob } from "./work.ts";

const pollJob = (id: string): Job => ({ kind: POLL, id });

export async function listWatchers({ parts }: Workshop): Promise<Watcher[]> {
  return (await Promise.all(parts.watchers.map((list) => list()))).flat();
}

export async function pollSoon({ store, dispatcher }: Workshop, name: string, inMs = 0): Promise<void> {
  await store.jobs.wake(pollJob(name), (await store.now()) + inMs);
  dispatcher.send(pollJob(name), inMs);
}

function contextFor(shop: Workshop, { name }: Watcher, signal: AbortSignal): WatchContext {
  return {
    signal,
    accept: async (signals) => void (await acceptSignals(shop, signals)),
    patrol: (cluster) => transact(shop, undefined, (change) => requestPatrol(shop, change, cluster)),
    pollSoon: (inMs) => pollSoon(shop, name, inMs),
  };
}

export function pollHandler(shop: Workshop): EngineJob {
  return {
    kind: POLL,
    async run(name, { signal }) {
      const watcher = (await listWatchers(shop)).find((candidate) => candidate.name === name);
      if (!watcher) return null;
      try {
        await watcher.poll(contextFor(shop, watcher, signal));
        await noteAnswer(shop, name, { cluster: watcher.cluster });
        return (await shop.store.now()) + watcher.everyMs;
      } catch (error) {
        const problem =
          error instanceof Failure ? `${sentence(error.message)} ${error.remedy}` : messageOf(error);
        const failures = await noteProblem(shop, watcher, problem);
        if (failures === 1) shop.log.warn({ source: name, error: problem }, "source does not answer");
        return (
          (await shop.store.now()) + Math.min(backOffMs(failures), Math.max(watcher.everyMs, MINUTE / 2))
        );
      }
    },
  };
}

/** Polls every source that is due, side by side. For hosts that do not live long enough to watch. */
export async function pollAll(shop: Workshop, runner: Runner, deadline?: number): Promise<void> {
  const polls = (await listWatchers(shop)).map(async ({ name }) => {
    await shop.store.jobs.ensure(pollJob(name));
    await runner.run(pollJob(name), deadline);
  });
  await Promise.all(polls);
}

/** Holds a source's watch while no other process does, and restarts it when it ends. */
function keepWatching(shop: Workshop, watcher: Watcher, stop: AbortSignal): Promise<void> {
  const name = `the watch on ${watcher.name}`;
  return repeat({ name, everyMs: shop.config.worker.lease / 3, signal: stop, log: shop.log }, async () => {
    const held = await tryHold(shop, { kind: LOCK, id: name });
    if (!held) return;
    try {
      await watcher.watch?.(contextFor(shop, watcher, AbortSignal.any([stop, held.signal])));
    } finally {
      await held.release(null);
    }
  });
}

/** The watch role: polls each source when it is due, and keeps its watch, until aborted. */
export async function runWatchers(shop: Workshop, runner: Runner, stop: AbortSignal): Promise<void> {
  const { store, dispatcher, log } = shop;
  const polling = new Map<string, Promise<void>>();
  const watching = new Map<string, { end: AbortController; done: Promise<void> | undefined }>();

  const poll = (job: Job) => {
    if (stop.aborted || polling.has(job.id)) return;
    const running = runner
      .run(job)
      .catch((error: unknown) => log.debug({ job: jobKey(job), error: messageOf(error) }, "poll not run"))
      .finally(() => polling.delete(job.id));
    polling.set(job.id, running);
  };
  dispatcher.bypass(POLL, (job, delayMs) => setTimeout(poll, Math.max(delayMs, 0) + 1, job).unref());

  const following = repeat({ name: "list of sources", everyMs: 5 * SECOND, signal: stop, log }, async () => {
    const watchers = await listWatchers(shop);
    for (const watcher of watchers.filter(({ name }) => !watching.has(name))) {
      await pollSoon(shop, watcher.name);
      const end = new AbortController();
      const done = watcher.watch && keepWatching(shop, watcher, AbortSignal.any([stop, end.signal]));
      watching.set(watcher.name, { end, done });
    }
    for (const [name, { end }] of watching) {
      if (watchers.some((watcher) => watcher.name === name)) continue;
      end.abort();
      watching.delete(name);
    }
  });
  await repeat({ name: "polls", everyMs: SECOND, signal: stop, log }, async () => {
    for (const { job } of await store.jobs.due(await store.now(), 1000)) if (job.kind === POLL) poll(job);
  });
  await following;
  await Promise.all([...polling.values(), ...[...watching.values()].map(({ done }) => done)]);
}
