import { describePause } from "../../../shared/domain/pause.ts";
import { pauseOn } from "../pauses.ts";
import type { GuardInput } from "./guard.ts";

export async function pauseGuard({ change, incident }: Pick<GuardInput, "change" | "incident">) {
  const pause = await pauseOn(change.tx, incident.target.cluster);
  if (!pause) return undefined;
  // `resume` wakes the incident, so only the pause's own end needs a time.
  const retryInMs = pause.until ? Date.parse(pause.until) - change.now : 10 * 60_000;
  return { waitsFor: describePause(pause), retryInMs };
}
