import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { iso } from "../../../shared/domain/time.ts";
import { backOffMs } from "../jobs/back-off.ts";
import { commit, isOverdue, progressOf, type RepairContext } from "./context.ts";

/** With back-off, about two minutes. */
const MAX_RETRIES = 7;

export function explain(error: unknown): string {
  return error instanceof Failure ? `${sentence(error.message)} ${error.remedy}` : sentence(messageOf(error));
}

/** Schedules another try if the error may pass. False if it cannot, or has had its time. */
export async function retryLater(context: RepairContext, error: unknown): Promise<boolean> {
  const repair = progressOf(context);
  const now = await context.services.store.now();
  if (!(error instanceof Failure) || repair.setbacks >= MAX_RETRIES) return false;
  // A conflict costs no time worth counting, and a Node that is being given back changes often.
  const passing =
    error.kind === "conflict" || (error.kind === "unavailable" && !isOverdue(context.incident, now));
  if (!passing) return false;
  if (error.kind === "unavailable") await context.work.sessions.close();
  const waitMs = error.kind === "conflict" ? 50 * 2 ** repair.setbacks : backOffMs(repair.setbacks);
  await commit(context, {
    repair: { ...repair, setbacks: repair.setbacks + 1 },
    summary: `Trying again. ${explain(error)}`,
    wakeAt: iso(now + waitMs),
  });
  return true;
}
