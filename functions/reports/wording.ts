import type { Incident } from "../../shared/domain/incident.ts";
import type { Pause } from "../../shared/domain/overview.ts";
import type { Plan } from "../../shared/domain/plan.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { count, listOf } from "../../shared/domain/text.ts";
import { formatDuration, SECOND } from "../../shared/domain/time.ts";

// Sentences that the CLI and the console share.

/** `12m ago`, `in 1h59m`. */
export function relativeTime(at: string, now: number): string {
  const ms = Date.parse(at) - now;
  if (Number.isNaN(ms)) return at;
  if (Math.abs(ms) < SECOND) return "just now";
  const span = formatDuration(Math.abs(ms)).replace(/(?<=[dhm])\d+s$/, "");
  return ms < 0 ? `${span} ago` : `in ${span}`;
}

export const shortHash = (hash: string): string => hash.slice(0, 12);

/** What is wrong, or else why the incident stands where it does. */
export function headline({ findings: [first], summary }: Pick<Incident, "findings" | "summary">): string {
  return first?.cause === undefined ? summary : first.summary;
}

export function describeStatus({ status, outcome }: Pick<Incident, "status" | "outcome">): string {
  return outcome ? `${status} (${outcome})` : status;
}

/** How far a plan reaches, for whoever approves it. */
export function planReach({ steps, ends }: Plan) {
  const nodes = [...new Set(steps.flatMap(({ node }) => node ?? []))];
  const objects = [...new Set(steps.flatMap(({ object }) => (object ? describeSubject(object) : [])))];
  const touched = [
    ...(objects.length > 0 ? [listOf(objects, 3)] : []),
    ...(nodes.length > 0 ? [`${count(nodes.length, "node")} (${listOf(nodes)})`] : []),
  ];
  const lasting = steps.filter(({ undoable }) => !undoable).length;
  const disruptive = steps.some((step) => step.disruptive);
  const undo =
    lasting === 0 ? "Can be undone" : lasting === steps.length ? "Cannot be undone" : "Can be undone in part";
  const result = {
    repaired: "Removes the cause",
    mitigated: "A workaround: the cause remains",
    escalated: "Helps, and leaves work for a person",
  }[ends];
  return {
    touches:
      touched.length > 0 ? `Touches ${touched.join(", and ")}` : `Takes ${count(steps.length, "step")}`,
    disruption: disruptive ? "Takes a node or its workloads out of service" : "Takes no node out of service",
    undo,
    result,
    disruptive,
    undoable: lasting === 0,
  };
}

export function describePause({ cluster, by, reason, until }: Pause, now: number): string {
  const end = until ? `ends ${relativeTime(until, now)}` : "lasts until it is resumed";
  return `${by} stopped repairs in ${cluster ?? "every cluster"}${reason ? ` (${reason})` : ""}. The pause ${end}.`;
}
