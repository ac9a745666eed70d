import { count, listOf, sentence } from "../../../shared/domain/text.ts";
import type { Passage } from "../../views/advice.ts";
import type { EvidenceView } from "../../views/evidence.ts";
import { ANOTHER_FAULT, type CauseView, checkLists, type IncidentView } from "../../views/incident.ts";
import { consoleUrl, inPackage } from "../../views/manual.ts";
import { relativeTime } from "../../views/wording.ts";
import { heading, paint, paragraph, print, table, verbatim } from "../output.ts";
import { printPlan } from "./plan.ts";
import { printTracePath } from "./trace.ts";

const FEW = 6;

export function printEvidence(evidence: EvidenceView): void {
  for (const line of evidence.lines) paragraph("  - ", line);
  if (evidence.trace) printTracePath(evidence.trace);
  if (evidence.table) {
    print();
    table(evidence.table.columns, evidence.table.rows, "    ");
  }
  const cell = (works: boolean | undefined) =>
    works === undefined ? paint("dim", "-") : works ? paint("green", "ok") : paint("red", "FAILS");
  for (const { kinds, receivers, rows } of evidence.grids) {
    print();
    paragraph("    ", paint("dim", kinds));
    const cells = rows.map(({ from, works }) => [`from ${from}`, ...works.map(cell)]);
    table(["", ...receivers.map((to) => `to ${to}`)], cells, "    ");
  }
}

/** Only sentences are wrapped, so that a command can be copied whole. */
function printAdvice(advice: readonly Passage[], indent = "  "): void {
  for (const { kind, text } of advice) {
    if (kind === "sentence") paragraph(indent, text);
    else verbatim(text, kind === "code" ? `${indent}  ` : indent);
  }
}

/** The anchor stands apart, so that the path can be given to a pager. */
export const helpPath = (docs: string): string => inPackage(docs.replace("#", " #"));

export interface Reading {
  verbose?: boolean;
  /** The server that the incident came from, whose manual matches its version. */
  url?: string;
}

function printCause(cause: CauseView, plan: IncidentView["plan"], url: string | undefined): void {
  const { confirmed, lastChange, evidence, toConfirm, instructions, permanentFix, docs } = cause;
  heading(cause.title);
  paragraph("  ", paint(confirmed ? "red" : "yellow", sentence(cause.summary)));
  const facts = {
    where: cause.subject,
    affects: cause.affects,
    "last changed": lastChange && `by ${lastChange.by}, ${relativeTime(lastChange.at, Date.now())}`,
    playbook: `${cause.playbook} (${cause.id})`,
    help: docs && (consoleUrl(url, docs) ?? helpPath(docs)),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[paint("dim", name), value]] : []));
  table([], rows, "  ");
  if (evidence.table || evidence.lines.length + evidence.grids.length > 0) heading("Evidence");
  printEvidence(evidence);
  if (toConfirm) {
    heading("To confirm it");
    paragraph("  ", toConfirm);
  }
  if (plan) printPlan(plan);
  if (instructions.length > 0) heading(plan ? "By hand" : "What to do");
  printAdvice(instructions);
  if (cause.title === ANOTHER_FAULT && instructions.length === 0) {
    heading("What to do");
    paragraph(
      "  ",
      `It has a plan of its own. To see that, diagnose again with --playbook ${cause.playbook}.`,
    );
  }
  if (permanentFix.length > 0) heading("Permanent fix");
  printAdvice(permanentFix);
}

function printGaps({ gaps }: IncidentView, verbose: boolean): void {
  if (gaps.length > 0) heading("Could not check");
  for (const { reasons, remedy, instructions, playbooks } of gaps) {
    const shown = verbose ? reasons : reasons.slice(0, 3);
    for (const { summary, evidence } of shown) {
      paragraph(paint("yellow", "  ? "), summary);
      for (const line of evidence) paragraph("      ", line);
    }
    if (shown.length < reasons.length)
      print(paint("dim", `    and ${reasons.length - shown.length} more like these`));
    if (remedy) paragraph("    Next: ", remedy);
    printAdvice(instructions, "    ");
    paragraph("    ", paint("dim", `Leaves open: ${listOf(playbooks, verbose ? playbooks.length : FEW)}`));
  }
}

function printList(title: string, lines: readonly string[]): void {
  if (lines.length > 0) heading(title);
  for (const line of new Set(lines)) paragraph("  - ", line);
}

function printEveryCheck(view: IncidentView): void {
  for (const [title, checks] of checkLists(view)) {
    heading(title);
    const width = Math.max(...checks.map(({ playbook }) => playbook.length));
    for (const { playbook, reasons } of checks)
      paragraph(paint("dim", `  ${playbook.padEnd(width)}  `), reasons);
  }
}

function printRuledOut({ cause, gaps, ruledOut, notApplicable, notChecked }: IncidentView): void {
  // Where nothing could be checked, the checks that were not called for are no news.
  if (ruledOut.length === 0 && (gaps.length > 0 || notApplicable.length === 0)) return;
  heading("Ruled out");
  // With no cause to read about, what was checked is the answer.
  if (!cause || ruledOut.length <= FEW) {
    for (const { playbook, summary } of ruledOut) paragraph("  - ", `${playbook}: ${summary}`);
  } else paragraph("  ", `${ruledOut.map(({ playbook }) => playbook).join(", ")}.`);
  const rest = [
    notApplicable.length > 0 && `${count(notApplicable.length, "check does", "checks do")} not apply here.`,
    notChecked.length > 0 && `${count(notChecked.length, "was", "were")} not run in full.`,
    "--verbose gives every reason.",
  ];
  paragraph("  ", paint("dim", rest.filter(Boolean).join(" ")));
}

/** The cause with its evidence and fix, and then what else was looked at. */
export function printDiagnosis(view: IncidentView, { verbose = false, url }: Reading = {}): void {
  if (view.cause) printCause(view.cause, view.plan, url);
  else if (view.plan) printPlan(view.plan, "Plan");
  for (const other of view.otherCauses) printCause(other, null, url);
  printList("By design", view.byDesign);
  printList(
    "To look at again afterwards",
    view.consequences.flatMap(({ confirmed, text }) => (verbose || confirmed ? text : [])),
  );
  printGaps(view, verbose);
  printList("Worth knowing", view.warnings);
  (verbose ? printEveryCheck : printRuledOut)(view);
}
