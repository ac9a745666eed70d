import { clip, listOf, sentence } from "../../shared/domain/text.ts";
import { heading, paint, paragraph, print, type Span } from "../terminal/output.ts";
import { helpPath } from "../terminal/views/diagnosis.ts";
import { paintStatus } from "../terminal/views/incident.ts";
import { incidentView } from "../views/incident.ts";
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
  if (incident) {
    const { cause, byDesign, ruledOut, plan, proof } = incidentView(incident);
    const names = ruledOut.map((check) => check.playbook);
    row("cause", cause && paint("bold", sentence(cause.summary)));
    row("by design", ...byDesign.map(sentence));
    row("evidence", ...(cause?.evidence.lines ?? []).map((line) => `- ${line}`));
    row("ruled out", listOf(names, 4) || undefined);
    row("repair", ...(plan?.steps.map(({ summary }) => summary) ?? ["None: nothing is changed."]));
    row("cautions", ...(plan?.cautions ?? []));
    row("approval", incident.approval ? "It needs a person even in auto mode. The demo gave it." : undefined);
    row("API writes", writes.length > 0 ? listOf(writes) : undefined);
    row("proof", proof ? sentence(proof.summary) : undefined);
    row("for good", ...(cause?.permanentFix.map(({ text }) => clip(text, 300)) ?? []));
    row("help", cause?.docs && helpPath(cause.docs));
    row("ends as", paintStatus(incident));
  }
  row("WRONG", ...problems.map((problem) => paint("red", problem)));
}
