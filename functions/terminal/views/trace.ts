import type { Advice } from "../../../shared/domain/advice.ts";
import type { Drop, Hop, Trace } from "../../../shared/domain/trace.ts";
import { heading, paint, paragraph, print, type Span, table, verbatim } from "../output.ts";

const HEADLINE = {
  delivered: paint("green", "Delivered: "),
  dropped: paint("red", "Dropped: "),
  unsure: paint("yellow", "Unsure: "),
};

const placeOf = ({ node, pod }: Hop) => (pod ? `pod ${pod}` : `node ${node}`);

function printAdvice(advice: Advice): void {
  for (const part of advice) {
    if (typeof part === "string") paragraph("  ", part);
    else verbatim(part.code, "    ");
  }
}

function printPath({ hops, drop, result }: Trace): void {
  const rows = hops.map((hop, index): Span[] => [
    paint("dim", hop.direction === hops[index - 1]?.direction ? "" : hop.direction),
    paint("green", "●"),
    placeOf(hop),
    hop.summary,
  ]);
  if (drop) {
    const place = drop.node ? placeOf(drop) : "on the network";
    const turn = drop.direction === hops.at(-1)?.direction ? "" : drop.direction;
    rows.push([
      paint("dim", turn),
      ...["✕", place, `dropped: ${drop.mechanism}`].map((text) => paint("red", text)),
    ]);
  } else if (result === "unsure") rows.push(["", paint("yellow", "?"), paint("yellow", "not seen"), ""]);
  print();
  table([], rows, "  ");
}

function printDrop(title: string, { summary, rule, owner, cure }: Drop): void {
  heading(title);
  paragraph("  ", summary);
  if (rule) verbatim(rule, "    ");
  if (owner !== "unknown" && !summary.includes(owner)) paragraph("  ", `It belongs to ${owner}.`);
  print();
  printAdvice(cure);
}

export function printTrace(trace: Trace): void {
  paragraph(HEADLINE[trace.result], paint("bold", trace.flow));
  if (trace.hops.length > 0) printPath(trace);
  if (trace.drop) printDrop("Cause", trace.drop);
  for (const next of trace.behind) printDrop("Behind it", next);
  if (trace.unseen.length > 0) heading("Not seen");
  for (const { summary, advice } of trace.unseen) printAdvice([summary, ...advice]);
  if (trace.notes.length > 0) print();
  for (const text of trace.notes) paragraph("", paint("dim", text));
}
