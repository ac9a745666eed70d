import { listOf, sentence } from "../../shared/domain/text.ts";
import { heading, paint, paragraph, print, type Span } from "../terminal/output.ts";
import { paintStatus } from "../terminal/views/incident.ts";
import type { Outcome } from "./play.ts";
import type { Scenario } from "./scenarios/scenario.ts";

/** A label, and then one or more lines under each other. */
function row(label: string, ...lines: (Span | undefined)[]): void {
  for (const [index, line] of lines.filter((one) => one !== undefined).entries()) {
    paragraph(paint("dim", `  ${index === 0 ? label : ""}`.padEnd(13)), line);
  }
}

export function introduce(): void {
  paragraph("", paint("bold", "kubemend demo: every cluster below is SIMULATED, in this process's memory."));
  paragraph(
    "",
    "The engine, store, playbooks, probes and actions are the real ones. No real cluster is contacted.",
  );
}

export function narrate(
  number: string,
  { playbook, story }: Scenario,
  { signals, incident, writes, problems }: Outcome,
): void {
  heading(`${number} ${playbook} (simulated)`);
  paragraph("  ", story);
  print();
  row("signal", ...signals.map(({ name, summary }) => (summary ? `${name}: ${summary}` : name)));
  const [finding, ...others] = incident?.findings ?? [];
  if (incident && finding) {
    const ruledOut = others.filter(({ verdict }) => verdict === "healthy").map((other) => other.playbook);
    row(finding.verdict === "fault" ? "cause" : "finding", paint("bold", sentence(finding.summary)));
    row("evidence", ...(finding.evidence ?? []).map((line) => `- ${line}`));
    row("ruled out", ruledOut.length > 0 ? listOf([...new Set(ruledOut)], 4) : undefined);
    row("repair", ...(incident.plan?.steps.map(({ summary }) => summary) ?? ["None: nothing is changed."]));
    row("approval", incident.approval ? "It needs a person even in auto mode. The demo gave it." : undefined);
    row("API writes", writes.length > 0 ? listOf(writes) : undefined);
    row("proof", incident.proof ? sentence(incident.proof.summary) : undefined);
    // Further lines are commands to copy, which mean nothing for a simulated cluster.
    row("for good", (incident.plan?.permanentFix ?? finding.permanentFix)?.split("\n")[0]);
    row("ends as", paintStatus(incident));
  }
  row("WRONG", ...problems.map((problem) => paint("red", problem)));
}
