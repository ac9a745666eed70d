import type { Repair } from "../../../shared/domain/incident.ts";
import { iso } from "../../../shared/domain/time.ts";
import type { RepairContext } from "./context.ts";

/** However well it gets on, a plan has no more than this many times `planTimeout`. */
const MOST_TIMEOUTS = 24;

/** The repair with the deadline that it has after getting further at `now`. */
export function withDeadline({ plan, policy }: RepairContext, repair: Repair, now: number) {
  const jobsMs = plan.steps
    .filter((_, index) => ["pending", "started"].includes(repair.steps[index]?.state ?? ""))
    .reduce((sum, { timeoutMs = 0 }) => sum + timeoutMs, 0);
  const { mustEndBy = now + MOST_TIMEOUTS * policy.planTimeoutMs + jobsMs } = repair;
  return {
    repair: { ...repair, mustEndBy },
    deadline: iso(Math.min(now + policy.planTimeoutMs + jobsMs, mustEndBy)),
  };
}
