import { hasWritten, type Status, type StoredIncident } from "../../../shared/domain/incident.ts";

/** The statuses that may follow each status. A closed incident goes back to `repairing` only to be undone. */
export const TRANSITIONS: Record<Status, readonly Status[]> = {
  diagnosing: ["awaiting-approval", "deferred", "repairing", "no-action", "escalated"],
  "awaiting-approval": ["repairing", "no-action", "escalated"],
  deferred: ["diagnosing", "awaiting-approval", "repairing", "verifying", "no-action", "escalated", "undone"],
  repairing: ["diagnosing", "awaiting-approval", "deferred", "verifying", "no-action", "escalated", "undone"],
  verifying: ["repairing", "repaired", "mitigated", "escalated", "no-action"],
  repaired: ["repairing"],
  // A review retires the workaround, or its owner reverts it.
  mitigated: ["repairing", "repaired", "escalated"],
  // What was expected for a while is diagnosed again.
  "no-action": ["diagnosing", "repairing"],
  // A review that was already open retires a workaround which its owner has reverted.
  escalated: ["repairing", "repaired"],
  undone: [],
};

export function checkTransition(before: StoredIncident, { status: to }: StoredIncident): void {
  const { id, status: from } = before;
  if (from === to) return;
  if (!TRANSITIONS[from].includes(to)) throw new Error(`Incident ${id} cannot go from ${from} to ${to}`);
  // Both would forget what the plan has changed.
  if ((to === "no-action" || to === "diagnosing") && hasWritten(before))
    throw new Error(`Incident ${id} has changed the cluster, and so cannot go to ${to}`);
}
