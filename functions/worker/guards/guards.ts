import type { Config } from "../../../shared/config/schema.ts";
import { OPEN_STATUSES } from "../../../shared/domain/incident.ts";
import { breakerGuard } from "./breaker.ts";
import { fleetBudgetOf, nodeBudgetGuard, rateGuard } from "./budget.ts";
import { controlPlaneGuard } from "./control-plane.ts";
import type { Guard, GuardInput, Hold } from "./guard.ts";
import { repairHistory } from "./history.ts";
import { pauseGuard } from "./pause.ts";
import { recurrenceGuard } from "./recurrence.ts";
import { subjectGuard } from "./subject.ts";

const GUARDS: Guard[] = [
  pauseGuard,
  recurrenceGuard,
  breakerGuard,
  subjectGuard,
  controlPlaneGuard,
  nodeBudgetGuard,
  rateGuard,
];

/** The first reason in the store to hold a step back. */
export async function checkGuards(
  config: Config,
  given: Omit<GuardInput, "open" | "history" | "fleetBudget">,
): Promise<Hold | undefined> {
  const { change, incident } = given;
  const open = (await change.tx.findIncidents({ statuses: OPEN_STATUSES })).filter(
    ({ id }) => id !== incident.id,
  );
  const history = (await repairHistory(change.tx)).filter(({ incidentId }) => incidentId !== incident.id);
  const input = { ...given, open, history, fleetBudget: fleetBudgetOf(config.fleetBudget) };
  for (const guard of GUARDS) {
    const hold = await guard(input);
    if (hold) return hold;
  }
  return undefined;
}
