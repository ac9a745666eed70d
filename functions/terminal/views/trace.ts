import type { Trace } from "../../../shared/domain/trace.ts";
import type { Passage } from "../../views/advice.ts";
import { type Leg, STOP_MARKS, traceView } from "../../views/trace.ts";
import { EXIT } from "../exit.ts";
import { heading, paint, paragraph, print, type Span, table, verbatim } from "../output.ts";

export const EXIT_FOR_RESULT = { delivered: EXIT.ok, dropped: EXIT.failed, unsure: EXIT.unsure };

const RESULT_STYLES = { delivered: "green", dropped: "red", unsure: "yellow" } as const;
const STOP_STYLES = { passed: "green", dropped: "red", unseen: "yellow" } as const;

function printPassages(passages: Passage[]): void {
  for (const { kind, text } of passages) {
    if (kind === "sentence") paragraph("  ", text);
    else verbatim(text, "    ");
  }
}

function printPath(legs: Leg[]): void {
  const rows = legs.flatMap(({ direction, stops }) =>
    stops.map(({ state, place, summary }, index): Span[] => [
      paint("dim", index === 0 ? direction : ""),
      paint(STOP_STYLES[state], STOP_MARKS[state]),
      ...[place, summary].map((text) => (state === "passed" ? text : paint(STOP_STYLES[state], text))),
    ]),
  );
  print();
  table([], rows, "  ");
}

/** Only the packet's way, for a finding that says the rest itself. */
export function printTracePath(trace: Trace): void {
  const { flow, legs } = traceView(trace);
  if (legs.length === 0) return;
  print();
  paragraph("  ", paint("dim", flow));
  printPath(legs);
}

export function printTrace(trace: Trace): void {
  const { verdict, flow, legs, obstacles, unseen, notes } = traceView(trace);
  paragraph(paint(RESULT_STYLES[trace.result], `${verdict}: `), paint("bold", flow));
  if (legs.length > 0) printPath(legs);
  for (const { title, what, cure } of obstacles) {
    heading(title);
    printPassages(what);
    print();
    printPassages(cure);
  }
  if (unseen.length > 0) heading("Not seen");
  printPassages(unseen);
  if (notes.length > 0) print();
  for (const text of notes) paragraph("", paint("dim", text));
}
