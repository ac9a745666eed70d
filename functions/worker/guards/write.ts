import type { StoredIncident } from "../../../shared/domain/incident.ts";
import type { Plan, Step } from "../../../shared/domain/plan.ts";
import type { WriteClass } from "../../../shared/domain/stand-down.ts";

/** A step, or its undo, as the guards see it. */
export interface Write {
  class: WriteClass;
  node: string | undefined;
  /** It takes its node out of service. */
  disruptive: boolean;
}

export function writeOf({ risk }: Plan, { node, disruptive = false, returnsNode }: Step): Write {
  if (returnsNode) return { class: "restores-service", node, disruptive: false };
  return { class: risk === "harmless" ? "harmless" : "repair", node, disruptive };
}

export function undoOf({ reviewOf, repair }: StoredIncident, { node, undo }: Step): Write {
  if (undo === "disruptive") return { class: "disruptive-undo", node, disruptive: true };
  const plain = { node, disruptive: false };
  if (undo === "restores-service" || reviewOf !== null) return { class: "restores-service", ...plain };
  return { class: repair?.undo?.ends === "undone" ? "requested-undo" : "automatic-undo", ...plain };
}
