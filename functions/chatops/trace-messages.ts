import { redactText } from "../../shared/domain/redact.ts";
import { count, plainBlock } from "../../shared/domain/text.ts";
import type { TraceAnswer, TraceRun } from "../../shared/domain/trace-run.ts";
import type { Passage } from "../views/advice.ts";
import { consoleUrl } from "../views/manual.ts";
import { describeRequest, runState, STOP_MARKS, type TraceView, traceView } from "../views/trace.ts";
import { relativeTime } from "../views/wording.ts";
import type { Scrub } from "./incident-summary.ts";
import { listing } from "./listings.ts";
import { adviceParts, bulleted, type Message, type Part, shortId } from "./message.ts";

const SIGNS = { good: "✅", bad: "🔴", warn: "🟡", busy: "🔎", calm: "⚪" };
/** With their cures, more would not fit a message. */
const MOST_OBSTACLES = 3;

function stateOf(run: TraceRun): string {
  const { label, tone } = runState(run);
  return `${SIGNS[tone]} ${label}`;
}

function partsOf({ flow, legs, obstacles, unseen, notes }: TraceView, scrub: Scrub): Part[] {
  const passages = (heading: string, all: Passage[]) =>
    adviceParts(
      heading,
      all.slice(0, 8).map(({ kind, text }) => ({ kind, text: plainBlock(redactText(text), 1000) })),
    );
  const more = obstacles.length - MOST_OBSTACLES;
  return [
    { lines: [scrub(flow)] },
    ...legs.map(({ direction, stops }) => ({
      heading: direction === "request" ? "Request" : "Reply",
      lines: stops.map(({ state, place, summary }) =>
        scrub(`${STOP_MARKS[state]} ${place}${summary && `: ${summary}`}`),
      ),
    })),
    ...obstacles
      .slice(0, MOST_OBSTACLES)
      .flatMap(({ title, what, cure }) => passages(title, [...what, ...cure])),
    { lines: more > 0 ? [`The console shows ${count(more, "more obstacle")}.`] : [] },
    ...passages("Not seen", unseen),
    { heading: "Notes", lines: bulleted(notes.map((note) => scrub(note, 500))) },
  ].filter(({ lines }) => lines.length > 0);
}

export function traceMessage(answer: TraceAnswer, publicUrl: string | undefined, scrub: Scrub): Message {
  const { id, cluster, request, summary, trace } = answer;
  const title = scrub(`${stateOf(answer)}: ${describeRequest(request)}`);
  const page = consoleUrl(publicUrl, `traces/${id}`);
  return {
    preview: `${title}. ${scrub(summary)}`,
    title,
    parts: trace ? partsOf(traceView(trace), scrub) : [{ lines: [scrub(summary, 600)] }],
    footer: scrub(`Trace ${id} · ${cluster}`),
    links: page ? [{ text: "Open in the console", href: page }] : [],
  };
}

export function tracesMessage(runs: TraceRun[], now: number, scrub: Scrub): Message {
  const lines = runs.map(
    (run) =>
      `${shortId(run.id)} ${stateOf(run)}: ${describeRequest(run.request)} in ${run.cluster}, ${relativeTime(run.createdAt, now)}`,
  );
  return listing(runs.length === 0 ? "No traces." : count(runs.length, "trace"), { Traces: lines }, scrub);
}
