import type { Status } from "../../../shared/domain/incident.ts";

/** The statuses that may follow each status. A closed incident goes back to `repairing` only to be undone. */
export const TRANSITIONS: Record<Status, readonly Status[]> = {
  diagnosing: ["awaiting-approval", "deferred", "repairing", "no-action", "escalated"],
  "awaiting-approval": ["repairing", "no-action"],
  deferred: ["diagnosing", "awaiting-approval", "repairing", "verifying", "no-action", "escalated", "undone"],
  repairing: ["diagnosing", "awaiting-approval", "deferred", "verifying", "no-action", "escalated", "undone"],
  verifying: ["repairing", "repaired", "mitigated", "escalated"],
  repaired: ["repairing"],
  // A review retires the workaround, or its owner reverts it.
  mitigated: ["repairing", "repaired", "escalated"],
  // What was expected for a while is diagnosed again.
  "no-action": ["diagnosing", "repairing"],
  // A review that was already open retires a workaround which its owner has reverted.
  escalated: ["repairing", "repaired"],
  undone: [],
};

export function checkTransition(id: string, from: Status, to: Status): void {
  if (from !== to && !TRANSITIONS[from].includes(to))
    throw new Error(`Incident ${id} cannot go from ${from} to ${to}`);
}
