import type { Finding } from "../../shared/domain/finding.ts";
import { type Incident, leadFinding } from "../../shared/domain/incident.ts";
import type { Bundle } from "../../shared/domain/overview.ts";
import type { Plan } from "../../shared/domain/plan.ts";
import type { Signal } from "../../shared/domain/signal.ts";
import { describeSubject, describeTarget } from "../../shared/domain/target.ts";
import { count, listOf, plainLine } from "../../shared/domain/text.ts";
import { formatDuration } from "../../shared/domain/time.ts";
import { bullets, codeBlock, literal, table } from "./markdown.ts";
import { redactBundle } from "./redact-bundle.ts";

/** Paragraphs, of which the empty ones are left out. */
type Paragraphs = (string | false | null | undefined)[];

/** Journal entries that a storm makes by the thousand, or that only announce the next one. */
const LEFT_OUT_OF_TIMELINE = new Set(["signal", "merged", "step-intent", "undo-intent"]);
const SIGNALS_IN_TIMELINE = 20;
const LABELS_SHOWN = 12;

/** An incident as a Markdown document, with secrets removed. */
export function postMortem(exported: Bundle): string {
  const bundle = redactBundle(exported);
  const { incident } = bundle;
  const lead = leadFinding(incident);
  const fix = incident.plan?.permanentFix ?? lead?.permanentFix;
  const title = `${lead?.cause ?? "incident"} on ${describeTarget(incident.target)}`;
  const document = [
    `# Post-mortem: ${literal(title, 200)}`,
    literal(incident.summary, 1000),
    table(["Incident", incident.id], keyFacts(incident)),
    ...section("Cause", lead ? cause(lead) : []),
    ...section("Repair", incident.plan ? repair(incident.plan) : []),
    ...section("Proof", proof(incident)),
    ...section("Left for a person", [
      lead?.instructions?.length ? codeBlock(lead.instructions.join("\n")) : "",
    ]),
    ...section("Permanent fix", [fix && (fix.includes("\n") ? codeBlock(fix) : literal(fix, 4000))]),
    ...section("Risks noticed", [bullets([...new Set(incident.findings.flatMap((f) => f.warnings ?? []))])]),
    ...section("Other causes considered", [otherCauses(incident.findings.filter((f) => f !== lead))]),
    ...section("Timeline", [timeline(bundle)]),
    ...section("Signals", [signalsByName(bundle.signals)]),
    ...section("Record", record(bundle)),
  ];
  return `${document.join("\n\n")}\n`;
}

function section(heading: string, paragraphs: Paragraphs): string[] {
  const body = paragraphs.filter((text) => typeof text === "string").filter((text) => text !== "");
  return body.length === 0 ? [] : [`## ${heading}`, ...body];
}

function keyFacts(incident: Incident): string[][] {
  const { status, outcome, createdAt, closedAt, approval, mergedInto, signalCount } = incident;
  const lasted = closedAt && formatDuration(Date.parse(closedAt) - Date.parse(createdAt));
  const facts = {
    Status: outcome ? `${status} (${outcome})` : status,
    Target: describeTarget(incident.target),
    Opened: createdAt,
    Closed: closedAt && `${closedAt}, after ${lasted}`,
    Signals: String(signalCount),
    Approved: approval && `by ${approval.by} from ${approval.via} at ${approval.at}`,
    "Merged into": mergedInto,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

function cause(finding: Finding): Paragraphs {
  const { playbook, verdict, subject, about, lastChange, remedy } = finding;
  const facts = [
    `Playbook: ${playbook}, ${verdict === "fault" ? "confirmed" : "likely, but not confirmed"}`,
    ...(subject ? [`Subject: ${describeSubject(subject)}`] : []),
    ...(about?.length ? [`Affected: ${listOf(about, 20)}`] : []),
    ...(lastChange ? [`Last changed by ${lastChange.by} at ${lastChange.at}`] : []),
    ...(remedy ? [`To confirm it: ${remedy}`] : []),
  ];
  const evidence = [
    bullets(finding.evidence ?? []),
    finding.table ? table(finding.table.columns, finding.table.rows) : "",
    traffic(finding.paths),
  ].filter(Boolean);
  return [literal(finding.summary, 1000), bullets(facts), evidence.length > 0 && "### Evidence", ...evidence];
}

function traffic(paths: Finding["paths"] = []): string {
  const rows = paths.map(({ from, to, path, works }) => [from, to, path, works ? "passes" : "fails"]);
  return table(["From", "To", "Traffic", "Result"], rows);
}

function repair({ hash, risk, steps, cautions }: Plan): Paragraphs {
  const rows = steps.map(({ summary, change, undoable }, index) => [
    String(index + 1),
    summary,
    change ? `${change.path}: ${change.from ?? "unset"} → ${change.to ?? "unset"}` : "",
    undoable ? "yes" : "no",
  ]);
  return [
    literal(`Plan ${hash}, of risk "${risk}". The timeline shows which steps ran.`),
    table(["Step", "What", "Change", "Can be undone"], rows),
    bullets(cautions),
  ];
}

function proof({ proof }: Incident): Paragraphs {
  if (!proof) return [];
  return [
    `**${proof.result}**: ${literal(proof.summary)}`,
    bullets(proof.evidence ?? []),
    traffic(proof.paths),
  ];
}

function otherCauses(findings: Finding[]): string {
  const rows = findings.map(({ playbook, about, verdict, skipped, explainedBy, summary, remedy }) => [
    about?.length ? `${playbook} (${listOf(about)})` : playbook,
    skipped ? "not checked" : explainedBy ? `follows from ${explainedBy}` : verdict,
    remedy ? `${summary} ${remedy}` : summary,
  ]);
  return table(["Playbook", "Verdict", "Why"], rows);
}

function timeline({ journal, signals }: Bundle): string {
  const received = signals
    .toSorted((a, b) => a.receivedAt.localeCompare(b.receivedAt))
    .slice(0, SIGNALS_IN_TIMELINE)
    .map(({ receivedAt, source, name, status, summary }) => ({
      at: receivedAt,
      actor: source,
      type: `${plainLine(name, 80)} (${status})`,
      summary,
    }));
  const rows = [...received, ...journal.filter(({ type }) => !LEFT_OUT_OF_TIMELINE.has(type))]
    .toSorted((a, b) => a.at.localeCompare(b.at))
    .map(({ at, actor, type, summary }) => [at.replace("T", " ").slice(0, 19), actor, type, summary]);
  return table(["Time (UTC)", "Who", "What", "Detail"], rows);
}

function signalsByName(signals: Signal[]): string {
  const groups = new Map<string, { first: Signal; total: number }>();
  for (const signal of signals) {
    const key = `${signal.source}/${signal.name}`;
    const { first, total } = groups.get(key) ?? { first: signal, total: 0 };
    groups.set(key, { first, total: total + 1 });
  }
  const rows = [...groups.values()].map(({ first, total }) => {
    const labels = Object.entries(first.labels).map(([name, value]) => plainLine(`${name}=${value}`, 100));
    return [plainLine(first.name, 100), first.source, String(total), listOf(labels, LABELS_SHOWN)];
  });
  return table(["Name", "Source", "Count", "Labels of one"], rows);
}

function record({ journal, caseFile }: Bundle): Paragraphs {
  const head = journal.at(-1);
  return [
    head && literal(`The journal has ${count(journal.length, "entry", "entries")} and ends in ${head.hash}.`),
    caseFile &&
      `The JSON bundle holds ${count(caseFile.facts.length, "recorded fact")}; \`kubemend replay\` diagnoses them again offline.`,
  ];
}
