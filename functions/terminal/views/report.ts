import { describeTarget } from "../../../shared/domain/target.ts";
import { count } from "../../../shared/domain/text.ts";
import { type Digest, digestFindings } from "../../views/digest.ts";
import type { Report } from "../../worker/diagnosis/report.ts";
import { paint, paragraph, type Span } from "../output.ts";
import { printFindings } from "./findings.ts";

function verdictLine({ causes, gaps, ruledOut, byDesign }: Digest, where: string): Span {
  const faults = causes.filter(({ verdict }) => verdict === "fault").length;
  if (faults > 0) return paint("red", `Found ${count(faults, "fault")} on ${where}.`);
  if (causes.length + gaps.length > 0) return paint("yellow", `Unsure about ${where}: evidence is missing.`);
  if (ruledOut.length + byDesign.length === 0) return `No check that was run applies to ${where}.`;
  return paint("green", `Found nothing wrong with ${where}.`);
}

/** A diagnosis: the verdict, the cause with its evidence and fix, and then what else was looked at. */
export function printReport({ target, findings, plan }: Report, verbose = false): void {
  const digest = digestFindings(findings);
  paragraph("", verdictLine(digest, describeTarget(target)));
  printFindings(digest, plan, verbose);
}
