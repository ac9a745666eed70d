import { z } from "zod";
import type { Finding } from "../../shared/domain/finding.ts";
import { Incident, leadFinding } from "../../shared/domain/incident.ts";
import { Plan } from "../../shared/domain/plan.ts";
import { redactText } from "../../shared/domain/redact.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { clip, count, listOf, plainBlock, plainLine, sentence } from "../../shared/domain/text.ts";

const Lines = z.array(z.string());

/** An incident as it leaves kubemend in a notice: small, printable, and with secrets masked. */
export const Brief = Incident.pick({
  id: true,
  status: true,
  outcome: true,
  summary: true,
  mergedInto: true,
  signalCount: true,
  approval: true,
  undoable: true,
  createdAt: true,
}).extend({
  /** The fault outlived its incident, and has now been found gone. */
  faultGone: z.boolean(),
  target: Incident.shape.target.pick({ cluster: true, kind: true, name: true }),
  fault: z
    .object({
      playbook: z.string(),
      cause: z.string(),
      confirmed: z.boolean(),
      summary: z.string(),
      subject: z.string().nullable(),
      affects: z.string(),
      evidence: Lines,
    })
    .nullable(),
  plan: Plan.pick({ hash: true, risk: true })
    .extend({ steps: Lines, reach: z.string(), cautions: Lines })
    .nullable(),
  /** What a person should do next. */
  instructions: Lines,
  permanentFix: z.string().nullable(),
  ruledOut: Lines,
});
export type Brief = z.infer<typeof Brief>;

export type Scrub = (text: string, limit?: number) => string;

/** Makes outside text one bounded line. It masks first, since half of a secret has no shape to know it by. */
export function scrubber(secrets: readonly string[]): Scrub {
  return (text, limit = 300) => plainLine(redactText(clip(text, limit * 8), secrets), limit);
}

export function briefOf(incident: Incident, secrets: readonly string[], faultGone = false): Brief {
  const scrub = scrubber(secrets);
  const scrubBlock = (text: string, limit: number) =>
    plainBlock(redactText(clip(text, limit * 4), secrets), limit);
  const { id, status, outcome, mergedInto, signalCount, approval, undoable, createdAt, target, plan } =
    incident;
  const lead = leadFinding(incident);
  const permanentFix = plan?.permanentFix ?? lead?.permanentFix;
  return {
    id,
    status,
    outcome,
    mergedInto,
    signalCount,
    undoable,
    createdAt,
    faultGone,
    summary: scrub(incident.summary, 600),
    approval: approval && { ...approval, by: scrub(approval.by, 80), via: scrub(approval.via, 80) },
    target: { cluster: scrub(target.cluster, 253), kind: target.kind, name: scrub(target.name, 253) },
    fault: lead ? faultOf(lead, scrub) : null,
    plan: plan && {
      hash: plan.hash,
      risk: plan.risk,
      steps: atMost(8, stepsOf(plan), (step) => scrub(step, 400)),
      reach: scrub(reachOf(plan)),
      cautions: atMost(4, plan.cautions, scrub),
    },
    instructions: atMost(8, instructionsOf(incident, lead), (line) => scrubBlock(line, 400)),
    permanentFix: permanentFix ? scrubBlock(permanentFix, 1500) : null,
    ruledOut: atMost(12, ruledOut(incident.findings), (line) => scrub(line, 160)),
  };
}

function atMost(most: number, lines: readonly string[], scrub: (line: string) => string): string[] {
  const shown = lines.slice(0, most).map((line) => scrub(line));
  return lines.length > most ? [...shown, `… and ${lines.length - most} more`] : shown;
}

function faultOf(finding: Finding, scrub: Scrub): NonNullable<Brief["fault"]> {
  const { playbook, cause = "", verdict, summary, subject, about, evidence = [], lastChange } = finding;
  const changed = lastChange ? [`Last changed by ${lastChange.by} at ${lastChange.at}`] : [];
  return {
    playbook: scrub(playbook, 80),
    cause: scrub(cause, 80),
    confirmed: verdict === "fault",
    summary: scrub(summary, 600),
    subject: subject ? scrub(describeSubject(subject)) : null,
    affects: scrub(about?.length ? listOf(about) : "the whole cluster"),
    evidence: atMost(8, [...evidence, ...changed], scrub),
  };
}

function stepsOf({ steps }: Plan): string[] {
  return steps.map(({ summary, change }, index) => {
    const values = change ? ` (${change.path}: ${change.from ?? "unset"} → ${change.to ?? "unset"})` : "";
    return `${index + 1}. ${summary}${values}`;
  });
}

function reachOf({ steps }: Plan): string {
  const objects = [...new Set(steps.flatMap(({ object }) => (object ? describeSubject(object) : [])))];
  const nodes = [...new Set(steps.flatMap(({ node }) => node ?? []))];
  const lasting = steps.filter(({ undoable }) => !undoable).length;
  return [
    steps.some(({ disruptive }) => disruptive) && "Disrupts workloads.",
    lasting === 0 ? "Can be undone." : `${count(lasting, "step")} of ${steps.length} cannot be undone.`,
    objects.length > 0 && `Changes ${listOf(objects, 3)}.`,
    nodes.length > 0 && `Works on ${listOf(nodes)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function instructionsOf({ findings, status }: Incident, lead: Finding | undefined): string[] {
  const unsure = lead ? [lead] : status === "escalated" ? findings : [];
  return [...new Set([...unsure.flatMap(({ remedy }) => remedy ?? []), ...(lead?.instructions ?? [])])];
}

/** One line for each playbook that looked and found nothing, on any node. */
function ruledOut(findings: Finding[]): string[] {
  const suspected = new Set(
    findings.filter(({ verdict }) => verdict === "fault" || verdict === "unsure").map((f) => f.playbook),
  );
  const cleared = findings.filter(
    ({ verdict, playbook }) => (verdict === "healthy" || verdict === "expected") && !suspected.has(playbook),
  );
  const byPlaybook = new Map(cleared.map(({ playbook, summary }) => [playbook, sentence(summary)]));
  return [...byPlaybook].map(([playbook, summary]) => `${playbook}: ${summary}`);
}
