import { type Incident, isOpen } from "../../shared/domain/incident.ts";

export type Verb = "approve" | "reject" | "cancel" | "undo";

type Source = Pick<Incident, "status" | "undoable" | "deadline"> & { plan: unknown };

/** What a person may decide about an incident now. A plan with a deadline has written, and is stopped by `cancel`. */
export function decisionsOn({ status, plan, undoable, deadline }: Source): Verb[] {
  if (!plan) return [];
  const stop = deadline ? "cancel" : "reject";
  if (status === "awaiting-approval") return ["approve", stop];
  if (status === "deferred") return [stop];
  if (status === "verifying" && undoable) return ["undo"];
  if (isOpen({ status })) return ["cancel"];
  return undoable ? ["undo"] : [];
}

export const CANCEL_MEANS =
  "This stops the plan and its Jobs, takes back what can be undone, and gives the node back. The fault stays.";
