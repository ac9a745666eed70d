import { hasWritten } from "../../../shared/domain/incident.ts";
import { count } from "../../../shared/domain/text.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import type { Guard } from "./guard.ts";

/** A repair that keeps being needed treats a symptom. A person may still ask for it by name. */
export const recurrenceGuard: Guard = ({ change, incident, plan, policy: { recurrence }, history }) => {
  if (hasWritten(incident) || incident.requested !== null || incident.reviewOf !== null) return undefined;
  const earlier = history.filter(
    ({ causeKey, at }) => causeKey === incident.causeKey && change.now - at < recurrence.within,
  );
  if (earlier.length < recurrence.repairs) return undefined;
  const often = `${count(earlier.length, "time")} within ${formatDuration(recurrence.within)}`;
  return {
    escalate: `This fault has been repaired ${often}, and is back, so it was left as it is. ${plan.permanentFix}`,
  };
};
