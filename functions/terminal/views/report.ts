import { incidentView } from "../../views/incident.ts";
import type { Report } from "../../worker/diagnosis/report.ts";
import { paint, paragraph } from "../output.ts";
import { printDiagnosis } from "./diagnosis.ts";

export function printReport(report: Report, verbose = false): void {
  const view = incidentView(report);
  const { headline, cause, gaps, ruledOut } = view;
  const calm = ruledOut.length > 0 ? "green" : "bold";
  paragraph("", paint(cause?.confirmed ? "red" : cause || gaps.length > 0 ? "yellow" : calm, headline));
  printDiagnosis(view, { verbose });
}
