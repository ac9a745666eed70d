import type { Direction, Drop, Hop, Trace, TraceRequest } from "../../shared/domain/trace.ts";
import type { TraceRun } from "../../shared/domain/trace-run.ts";
import { type Passage, passagesOf } from "./advice.ts";

export interface Stop {
  state: "passed" | "dropped" | "unseen";
  place: string;
  /** The node of a place that is a pod. */
  host?: string;
  summary: string;
}

export interface Leg {
  direction: Direction;
  stops: Stop[];
}

export interface Obstacle {
  title: "Cause" | "Behind it";
  /** What it is, the rule as its tool prints it, and whose it is. */
  what: Passage[];
  cure: Passage[];
}

export interface TraceView {
  verdict: string;
  flow: string;
  /** Empty if no packet was seen anywhere. */
  legs: Leg[];
  obstacles: Obstacle[];
  unseen: Passage[];
  notes: string[];
}

const STATES = {
  queued: { label: "Queued", tone: "busy" },
  running: { label: "Tracing", tone: "busy" },
  done: { label: "Done", tone: "calm" },
  refused: { label: "Not traced", tone: "calm" },
  failed: { label: "Failed", tone: "warn" },
  delivered: { label: "Delivered", tone: "good" },
  dropped: { label: "Dropped", tone: "bad" },
  unsure: { label: "Unsure", tone: "warn" },
} as const;

export const runState = ({ status, result }: TraceRun) => STATES[result ?? status];

export function describeRequest({ from, to, protocol, family, size }: TraceRequest): string {
  const how = [
    protocol?.toUpperCase(),
    family && `IPv${family}`,
    size === "full" ? "full size" : size && `${size} bytes`,
  ].filter(Boolean);
  return `${from} → ${to}${how.length > 0 ? ` (${how.join(", ")})` : ""}`;
}

export const STOP_MARKS = { passed: "●", dropped: "✕", unseen: "?" };

const ELSEWHERE: Partial<Record<Drop["mechanism"], string>> = { service: "the Service", dns: "the resolver" };

function placeOf({ node, pod }: Hop, elsewhere = "on the network"): Pick<Stop, "place" | "host"> {
  if (pod) return { place: `pod ${pod}`, host: node ?? undefined };
  return { place: node ? `node ${node}` : elsewhere };
}

function legsOf({ hops, drop, result }: Trace): Leg[] {
  const last = hops.at(-1);
  if (!last) return [];
  const legs: Leg[] = [];
  function add(direction: Direction, stop: Stop): void {
    const leg = legs.at(-1);
    if (leg?.direction === direction) leg.stops.push(stop);
    else legs.push({ direction, stops: [stop] });
  }
  for (const hop of hops) add(hop.direction, { state: "passed", ...placeOf(hop), summary: hop.summary });
  if (drop)
    add(drop.direction, {
      state: "dropped",
      ...placeOf(drop, ELSEWHERE[drop.mechanism]),
      summary: `dropped: ${drop.mechanism}`,
    });
  else if (result === "unsure") add(last.direction, { state: "unseen", place: "not seen", summary: "" });
  return legs;
}

function obstacleOf(title: Obstacle["title"], { summary, mechanism, rule, owner, cure }: Drop): Obstacle {
  const whose =
    owner === "unknown" || mechanism === "policy" || summary.includes(owner)
      ? []
      : [`It belongs to ${owner}.`];
  return {
    title,
    what: passagesOf([summary, ...(rule ? [{ code: rule }] : []), ...whose]),
    cure: passagesOf(cure),
  };
}

export function traceView(trace: Trace): TraceView {
  const { result, flow, drop, behind, unseen, notes } = trace;
  return {
    verdict: STATES[result].label,
    flow,
    legs: legsOf(trace),
    obstacles: [
      ...(drop ? [obstacleOf("Cause", drop)] : []),
      ...behind.map((next) => obstacleOf("Behind it", next)),
    ],
    unseen: passagesOf(unseen.flatMap(({ summary, advice }) => [summary, ...advice])),
    notes,
  };
}
