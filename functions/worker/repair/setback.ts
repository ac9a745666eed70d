import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import type { Repair } from "../../../shared/domain/incident.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { iso } from "../../../shared/domain/time.ts";
import { backOffMs } from "../jobs/back-off.ts";
import { commit, type RepairContext } from "./context.ts";

/** With back-off, about two minutes. */
const MOST_SETBACKS = 7;

export function explain(error: unknown): string {
  return error instanceof Failure ? `${sentence(error.message)} ${error.remedy}` : sentence(messageOf(error));
}

/** Schedules another try if the error may pass. False if it cannot, or has had its time. */
export async function retryLater(
  repairContext: RepairContext,
  repair: Repair,
  error: unknown,
): Promise<boolean> {
  const passing = error instanceof Failure && (error.kind === "unavailable" || error.kind === "conflict");
  if (!passing || repair.setbacks >= MOST_SETBACKS) return false;
  if (error.kind === "unavailable") await repairContext.work.sessions.close();
  const waitMs = error.kind === "conflict" ? 50 * 2 ** repair.setbacks : backOffMs(repair.setbacks);
  await commit(repairContext, {
    repair: { ...repair, setbacks: repair.setbacks + 1 },
    summary: `Trying again. ${explain(error)}`,
    wakeAt: iso((await repairContext.services.store.now()) + waitMs),
  });
  return true;
}
