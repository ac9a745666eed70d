import type { Finding } from "../../../shared/domain/finding.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { count, listOf, sentence } from "../../../shared/domain/text.ts";
import { type Cleared, type Digest, groupBy, reachabilityGrids } from "../../views/digest.ts";
import { relativeTime } from "../../views/wording.ts";
import { block, heading, paint, paragraph, print, table } from "../output.ts";
import { printPlan } from "./plan.ts";

const FEW = 6;

export function printEvidence(found: Pick<Finding, "evidence" | "table" | "paths">): void {
  for (const line of found.evidence ?? []) paragraph("  - ", line);
  if (found.table) {
    print();
    table(found.table.columns, found.table.rows, "    ");
  }
  for (const { kinds, senders, receivers, works } of reachabilityGrids(found.paths)) {
    const cell = (result: boolean | undefined) =>
      result === undefined ? paint("dim", "-") : result ? paint("green", "ok") : paint("red", "FAILS");
    const rows = senders.map((from) => [`from ${from}`, ...receivers.map((to) => cell(works(from, to)))]);
    print();
    paragraph("    ", paint("dim", kinds.join("; ")));
    table(["", ...receivers.map((to) => `to ${to}`)], rows, "    ");
  }
}

const hasEvidence = ({ evidence, table, paths }: Finding) =>
  Boolean(evidence?.length || table || paths?.length);

function printCause(finding: Finding, plan: Plan | null, first: boolean): void {
  const { verdict, summary, playbook, cause, subject, about, lastChange, remedy, instructions } = finding;
  const confirmed = verdict === "fault";
  heading(confirmed ? (first ? "Cause" : "Another fault") : "Likely cause, not confirmed");
  paragraph("  ", paint(confirmed ? "red" : "yellow", sentence(summary)));
  const facts = {
    where: subject && describeSubject(subject),
    affects: about?.some((name) => name !== subject?.name) && listOf(about, 10),
    "last changed": lastChange && `by ${lastChange.by}, ${relativeTime(lastChange.at, Date.now())}`,
    playbook: `${playbook} (${cause})`,
  };
  const rows = Object.entries(facts).flatMap(([name, value]) => (value ? [[paint("dim", name), value]] : []));
  table([], rows, "  ");
  if (hasEvidence(finding)) {
    heading("Evidence");
    printEvidence(finding);
  }
  if (remedy) {
    heading("To confirm it");
    paragraph("  ", remedy);
  }
  if (plan) printPlan(plan);
  if (instructions?.length) {
    heading(plan ? "By hand" : "What to do");
    for (const instruction of instructions) block(instruction);
  }
  const permanentFix = plan?.permanentFix ?? finding.permanentFix;
  if (permanentFix) {
    heading("Permanent fix");
    block(permanentFix);
  }
}

function printGaps({ gaps }: Digest, verbose: boolean): void {
  if (gaps.length === 0) return;
  heading("Could not check");
  // One remedy often answers many reasons, such as the same failure on each node.
  for (const group of groupBy(gaps, ({ remedy, reason }) => remedy ?? reason)) {
    const shown = verbose ? group : group.slice(0, 3);
    for (const { reason, finding } of shown) {
      paragraph(paint("yellow", "  ? "), sentence(reason));
      for (const line of finding.evidence ?? []) paragraph("      ", line);
    }
    if (shown.length < group.length)
      print(paint("dim", `    and ${group.length - shown.length} more like these`));
    const [{ remedy, finding }] = group;
    if (remedy) paragraph("    Next: ", remedy);
    for (const instruction of finding.instructions ?? []) block(instruction, "    ");
    const playbooks = [...new Set(group.flatMap((gap) => gap.playbooks))];
    paragraph("    ", paint("dim", `Leaves open: ${listOf(playbooks, verbose ? playbooks.length : FEW)}`));
  }
}

function printList(title: string, lines: readonly string[]): void {
  if (lines.length > 0) heading(title);
  for (const line of new Set(lines)) paragraph("  - ", line);
}

function printReasons(cleared: readonly Cleared[]): void {
  const width = Math.max(...cleared.map(({ playbook }) => playbook.length));
  for (const { playbook, summaries } of cleared) {
    paragraph(paint("dim", `  ${playbook.padEnd(width)}  `), summaries.map(sentence).join(" "));
  }
}

const names = (cleared: readonly Cleared[]) => cleared.map(({ playbook }) => playbook).join(", ");

function printCleared({ causes, gaps, ruledOut, notApplicable, skipped }: Digest, verbose: boolean): void {
  if (verbose) {
    const sections = {
      "Ruled out": ruledOut,
      "Not applicable": notApplicable,
      "Skipped, in whole or in part": skipped,
    };
    for (const [title, cleared] of Object.entries(sections)) {
      if (cleared.length > 0) heading(title);
      printReasons(cleared);
    }
    return;
  }
  // Where nothing could be checked, the checks that were not called for are no news.
  if (ruledOut.length === 0 && (gaps.length > 0 || notApplicable.length === 0)) return;
  heading("Ruled out");
  // With no cause to read about, what was checked is the answer.
  if (causes.length === 0 || ruledOut.length <= FEW) {
    for (const alike of groupBy(ruledOut, ({ summaries }) => summaries.join())) {
      paragraph("  - ", `${names(alike)}: ${alike[0].summaries.map(sentence).join(" ")}`);
    }
  } else paragraph("  ", `${names(ruledOut)}.`);
  const rest = [
    notApplicable.length > 0 && `${count(notApplicable.length, "check does", "checks do")} not apply here.`,
    skipped.length > 0 && `${count(skipped.length, "was", "were")} skipped, in whole or in part.`,
    "--verbose gives every reason.",
  ];
  paragraph("  ", paint("dim", rest.filter(Boolean).join(" ")));
}

/** `plan` belongs to the first cause. */
export function printFindings(digest: Digest, plan: Plan | null, verbose = false): void {
  for (const [index, cause] of digest.causes.entries())
    printCause(cause, index === 0 ? plan : null, index === 0);
  if (plan && digest.causes.length === 0) printPlan(plan, "Plan");
  printList("By design", digest.byDesign);
  const following = digest.consequences.filter(({ verdict }) => verbose || verdict === "fault");
  printList(
    "Follows from that",
    following.map(
      ({ playbook, summary, explainedBy }) =>
        `${playbook}: ${summary} (looked at again after ${explainedBy})`,
    ),
  );
  printGaps(digest, verbose);
  printList("Worth knowing", digest.warnings);
  printCleared(digest, verbose);
}
