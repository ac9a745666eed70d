import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../../shared/domain/failure.ts";
import type { Log } from "../../../shared/log.ts";

/** Runs `task` again and again until aborted. An outage is logged once, not on every round. */
export async function repeat(
  { name, everyMs, signal, log }: { name: string; everyMs: number; signal: AbortSignal; log: Log },
  task: () => Promise<void>,
): Promise<void> {
  let problem: string | undefined;
  while (!signal.aborted) {
    try {
      await task();
      if (problem !== undefined) log.info({ task: name }, "working again");
      problem = undefined;
    } catch (error) {
      if (problem !== messageOf(error) && !signal.aborted)
        log.warn({ task: name, error: messageOf(error) }, "failing");
      problem = messageOf(error);
    }
    await sleep(everyMs, undefined, { signal }).catch(() => {});
  }
}
