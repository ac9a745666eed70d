import { jobKey } from "../../../shared/domain/job.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import type { EngineServices } from "../engine-services.ts";
import type { EngineJob } from "./work.ts";

const RESEND_MS = 10 * SECOND;
const ENSURE_MS = 15 * SECOND;
const BATCH = 1000;

/** Queues whatever the store says is due, which makes a lost message harmless. */
export function createSweeper({ store, dispatcher }: EngineServices, handlers: readonly EngineJob[]) {
  let sentAt = new Map<string, number>();
  let ensuredAt = Number.NEGATIVE_INFINITY;

  /** `aheadMs` is the time until the next sweep. */
  return async function sweep(aheadMs: number): Promise<void> {
    const now = await store.now();
    if (now - ensuredAt >= ENSURE_MS) {
      ensuredAt = now;
      for (const { kind, standing } of handlers) {
        // One area's outage must not keep the others' jobs from being swept.
        for (const id of (await standing?.().catch(() => [])) ?? []) await store.jobs.ensure({ kind, id });
      }
    }

    const stillDue = new Map<string, number>();
    for (const { job, dueAt } of await store.jobs.due(now + aheadMs, BATCH)) {
      const key = `${jobKey(job)}@${dueAt}`;
      const last = sentAt.get(key);
      const resend = last === undefined || now - last >= RESEND_MS;
      if (resend) dispatcher.send(job, dueAt - now);
      stillDue.set(key, resend ? now : last);
    }
    sentAt = stillDue;
  };
}
