import { setTimeout as sleep } from "node:timers/promises";
import type { GoesOn } from "../../../queues/queue.ts";
import { unlessAborted } from "../../../shared/abort.ts";
import { messageOf } from "../../../shared/domain/failure.ts";
import { type Job, jobKey } from "../../../shared/domain/job.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import type { EngineServices } from "../engine-services.ts";
import { DIAGNOSE } from "../incidents/change.ts";
import { backOffMs } from "../jobs/back-off.ts";
import { keep, LeaseLost } from "../jobs/lease.ts";
import { Visit } from "../jobs/visit.ts";
import type { EngineJob, Work } from "../jobs/work.ts";

/** Time for one step or one round of probes, kept free before a host's deadline. */
const RESERVE_MS = 45 * SECOND;

/** Once the host is stopping, a cluster that has not answered for this long is waited for no more. */
const GRACE_MS = 2 * SECOND;
const CHECK_MS = 100;

/** Something that a visit waits for, and that a stop may cut short. */
interface Wait {
  visit: Visit;
  giveUp(): Promise<void> | void;
}

interface Successor {
  job: Job;
  lane: string | undefined;
}

/** Claims a job, runs its handler under the lease, and stores when it is next due. */
export class Runner {
  readonly #services: EngineServices;
  readonly #handlers: readonly EngineJob[];
  readonly #waits = new Set<Wait>();
  /** The keys of the jobs whose handlers run here. */
  readonly #running = new Set<string>();
  #stopping = false;

  constructor(services: EngineServices, handlers: readonly EngineJob[]) {
    this.#services = services;
    this.#handlers = handlers;
  }

  async clusterOf({ kind, id }: Job): Promise<string | undefined> {
    return this.#handlers.find((handler) => handler.kind === kind)?.clusterOf?.(id);
  }

  /** Ends jobs at their next boundary until `drained` settles. One that waits for a silent cluster is left due. */
  async stop(drained: Promise<unknown>): Promise<void> {
    this.#stopping = true;
    const done = drained.then(() => true);
    do {
      const late = performance.now() - GRACE_MS;
      for (const { visit, giveUp } of this.#waits) if ((visit.stalledSince ?? late) < late) await giveUp();
    } while (!(await Promise.race([done, sleep(CHECK_MS)])));
  }

  async #waitFor<T>(work: Promise<T>, wait: Wait, signal: AbortSignal): Promise<T | undefined> {
    this.#waits.add(wait);
    return unlessAborted(work, signal).finally(() => this.#waits.delete(wait));
  }

  /** Rejects only when the store does. */
  async run(job: Job, visit = new Visit(this.#services), goesOn?: GoesOn): Promise<void> {
    try {
      const next = await this.#runOne(job, visit, true);
      if (!next) return;
      goesOn?.(next.job, next.lane);
      await this.#runOne(next.job, visit, false);
    } finally {
      // Pods that stay have their clean-up job.
      const left = new AbortController();
      await this.#waitFor(visit.sessions.close(), { visit, giveUp: () => left.abort() }, left.signal);
      visit.end();
    }
  }

  async #runOne(job: Job, visit: Visit, mayTakeOver: boolean): Promise<Successor | undefined> {
    const { store, config, dispatcher, fleet, log, metrics } = this.#services;
    const handler = this.#handlers.find(({ kind }) => kind === job.kind);
    // During an upgrade, a newer worker may know it.
    if (!handler) return undefined;
    // The store keeps the wake-up, and its release or the sweeper sends it again.
    if (this.#running.has(jobKey(job))) return undefined;

    const claimed = await store.jobs.claim(job, config.worker.lease);
    if (!("token" in claimed)) {
      const early = claimed.retryAt === null ? Number.NaN : claimed.retryAt - (await store.now());
      if (early < SECOND / 4) dispatcher.send(job, Math.max(early, 10));
      return undefined;
    }

    const held = keep(this.#services, claimed);
    // What goes wrong here goes wrong in the job too.
    this.clusterOf(job)
      .then(async (name) => name && visit.worksOn(await fleet.get(name)))
      .catch(() => {});
    const hasTime = (ms: number) => !this.#stopping && Date.now() + ms + RESERVE_MS < visit.deadline;
    let successor: Successor | undefined;
    let inPlace: string | undefined;
    const work: Work = {
      lease: claimed,
      signal: held.signal,
      sessions: visit.sessions,
      hasTime,
      takeOver(offered, lane) {
        if (jobKey(offered) === inPlace) return true;
        // A repair follows its diagnosis at once, while the probe pods are still there.
        const follows = mayTakeOver && job.kind === DIAGNOSE && offered.kind === "incident";
        if (successor || !follows || !hasTime(0)) return false;
        successor = { job: offered, lane };
        return true;
      },
      runInPlace: async (other, wake) => {
        inPlace = hasTime(0) ? jobKey(other) : undefined;
        await wake();
        if (inPlace) await this.#runOne(other, visit, false);
        inPlace = undefined;
      },
    };

    const left = new AbortController();
    function leave(): void {
      left.abort();
      held.giveUp();
    }
    const { mustFinish } = handler;
    // In a transaction, so that no step begins between the check and the fence.
    const giveUp = mustFinish
      ? () =>
          store.transact(async (tx) => ((await mustFinish(job.id, tx)) ? undefined : leave())).catch(() => {})
      : leave;
    const running = handler.run(job.id, work).then(
      (nextAt) => ({ nextAt }),
      (error: unknown) => ({ error }),
    );
    this.#running.add(jobKey(job));
    const outcome = (await this.#waitFor(running, { visit, giveUp }, left.signal)) ?? { nextAt: 0 };
    this.#running.delete(jobKey(job));
    const failed = "error" in outcome;
    metrics.jobs.inc({ kind: job.kind, result: failed ? "failed" : "done" });
    if (failed) {
      const level = outcome.error instanceof LeaseLost ? "warn" : "error";
      log[level](
        { job: jobKey(job), failures: claimed.failures + 1, error: messageOf(outcome.error) },
        "job failed",
      );
    }

    // The lease must stop being renewed even when the store cannot be asked for the time.
    const now = await store.now().catch(() => 0);
    const dueAt = await held.release(failed ? now + backOffMs(claimed.failures) : outcome.nextAt, failed);
    if (dueAt !== null) dispatcher.send(job, dueAt - now);
    return successor;
  }
}
