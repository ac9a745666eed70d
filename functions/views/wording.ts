import type { Incident } from "../../shared/domain/incident.ts";
import type { Pause } from "../../shared/domain/overview.ts";
import type { Plan } from "../../shared/domain/plan.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { count, listOf, sentence } from "../../shared/domain/text.ts";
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

function touched({ steps }: Plan): string[] {
  const nodes = [...new Set(steps.flatMap(({ node }) => node ?? []))];
  const objects = [...new Set(steps.flatMap(({ object }) => (object ? describeSubject(object) : [])))];
  return [
    ...(objects.length > 0 ? [`Changes ${listOf(objects, 3)}.`] : []),
    ...(nodes.length > 0 ? [`Works on ${count(nodes.length, "node")}: ${listOf(nodes)}.`] : []),
  ];
}

/** How far a plan reaches, for whoever approves it: the plain facts, and what should give them pause. */
export function planReach(plan: Plan): { facts: string; cautions: string[] } {
  const { steps, ends, risk } = plan;
  const facts = touched(plan);
  const cautions: string[] = [];

  if (steps.some(({ disruptive }) => disruptive))
    cautions.push("It takes a node or its workloads out of service.");
  else facts.push("Takes no node out of service.");

  const lasting = steps.filter(({ undoable }) => !undoable).length;
  if (lasting === 0) facts.push("Can be undone.");
  else if (risk === "harmless") facts.push("Harmless, with nothing to undo.");
  else cautions.push(lasting === steps.length ? "It cannot be undone." : "It can be undone only in part.");

  if (ends === "mitigated") cautions.push("It is a workaround: the cause remains.");
  if (ends === "escalated") cautions.push("It helps, and leaves work for a person.");
  return { facts: facts.join(" "), cautions: [...cautions, ...plan.cautions.map(sentence)] };
}

export function describePause({ cluster, by, reason, until }: Pause, now: number): string {
  const end = until ? `ends ${relativeTime(until, now)}` : "lasts until it is resumed";
  return `${by} stopped repairs in ${cluster ?? "every cluster"}${reason ? ` (${reason})` : ""}. The pause ${end}.`;
}
