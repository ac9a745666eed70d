import type { Incident } from "../../shared/domain/incident.ts";
import type { Bundle } from "../../shared/domain/overview.ts";
import type { Signal } from "../../shared/domain/signal.ts";
import { describeTarget } from "../../shared/domain/target.ts";
import { count, listOf, plainLine } from "../../shared/domain/text.ts";
import { formatDuration } from "../../shared/domain/time.ts";
import type { Passage } from "./advice.ts";
import type { EvidenceView } from "./evidence.ts";
import { groupBy } from "./group-by.ts";
import { type CauseView, type CheckView, checkLists, type IncidentView, incidentView } from "./incident.ts";
import { describeEntry } from "./journal.ts";
import { describeHelp } from "./manual.ts";
import { bullets, codeBlock, literal, table } from "./markdown.ts";
import { describeStep, type PlanView } from "./plan.ts";
import { redactBundle } from "./redact-bundle.ts";
import { describeStatus } from "./wording.ts";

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
  const view = incidentView(incident);
  const { cause, plan, proof } = view;
  const title = `${cause?.id ?? "incident"} on ${describeTarget(incident.target)}`;
  const document = [
    `# Post-mortem: ${literal(title, 200)}`,
    literal(incident.summary, 1000),
    table(["Incident", incident.id], keyFacts(incident)),
    ...(cause ? section(cause.title, describe(cause)) : []),
    ...section("Repair", plan ? repair(plan) : []),
    ...(proof ? section(proof.title, [literal(proof.summary), ...evidence(proof.evidence)]) : []),
    ...section("Left for a person", advice(cause?.instructions)),
    ...section("Permanent fix", advice(cause?.permanentFix)),
    ...view.otherCauses.flatMap((other) => section(other.title, describe(other))),
    ...section("To look at again afterwards", [bullets(view.consequences.map(({ text }) => text))]),
    ...section("Could not check", view.gaps.flatMap(gap)),
    ...section("By design", [bullets(view.byDesign)]),
    ...section("Worth knowing", [bullets(view.warnings)]),
    ...checkLists(view).flatMap(([heading, checks]) => section(heading, [checkTable(checks)])),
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
  const { createdAt, closedAt, approval, mergedInto, signalCount } = incident;
  const lasted = closedAt && formatDuration(Date.parse(closedAt) - Date.parse(createdAt));
  const facts = {
    Status: describeStatus(incident),
    Target: describeTarget(incident.target),
    Opened: createdAt,
    Closed: closedAt && `${closedAt}, after ${lasted}`,
    Signals: String(signalCount),
    Approved: approval && `by ${approval.by} from ${approval.via} at ${approval.at}`,
    "Merged into": mergedInto,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

function describe(cause: CauseView): Paragraphs {
  const { playbook, subject, affects, lastChange, toConfirm, docs } = cause;
  const facts = [
    `Playbook: ${playbook}`,
    subject && `Where: ${subject}`,
    `Affects: ${affects}`,
    lastChange && `Last changed by ${lastChange.by} at ${lastChange.at}`,
    toConfirm && `To confirm it: ${toConfirm}`,
    docs && `Help: ${describeHelp(docs)}`,
  ].flatMap((fact) => fact || []);
  const seen = evidence(cause.evidence).filter(Boolean);
  return [literal(cause.summary, 1000), bullets(facts), seen.length > 0 && "### Evidence", ...seen];
}

function evidence(seen: EvidenceView): Paragraphs {
  const cell = (works: boolean | undefined) => (works === undefined ? "" : works ? "works" : "fails");
  const grids = seen.grids.map(({ kinds, receivers, rows }) =>
    table(
      [kinds, ...receivers.map((to) => `to ${to}`)],
      rows.map(({ from, works }) => [`from ${from}`, ...works.map(cell)]),
    ),
  );
  return [bullets(seen.lines), seen.table && table(seen.table.columns, seen.table.rows), ...grids];
}

function advice(passages: Passage[] = []): Paragraphs {
  if (passages[0]?.kind === "text") return [codeBlock(passages.map(({ text }) => text).join("\n"))];
  return passages.map(({ kind, text }) => (kind === "sentence" ? literal(text, 1000) : codeBlock(text)));
}

function repair({ hash, risk, steps, reach, cautions }: PlanView): Paragraphs {
  const rows = steps.map((step, index) => [
    String(index + 1),
    describeStep(step),
    step.undoable ? "yes" : "no",
  ]);
  return [
    literal(`Plan ${hash}, of risk "${risk}". The timeline shows which steps ran.`),
    table(["Step", "What", "Can be undone"], rows),
    literal(reach),
    bullets(cautions),
  ];
}

function gap({ reasons, remedy, playbooks }: IncidentView["gaps"][number]): Paragraphs {
  const next = `${remedy ? `Next: ${remedy} ` : ""}Leaves open: ${playbooks.join(", ")}.`;
  return [bullets(reasons.map(({ summary }) => summary)), literal(next, 2000)];
}

function checkTable(checks: CheckView[]): string {
  const rows = checks.map(({ playbook, reasons }) => [playbook, reasons]);
  return table(["Playbook", "Why"], rows);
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
    .map((row) => [row.at.replace("T", " ").slice(0, 19), row.actor, row.type, describeEntry(row)]);
  return table(["Time (UTC)", "Who", "What", "Detail"], rows);
}

function signalsByName(signals: Signal[]): string {
  const rows = groupBy(signals, ({ source, name }) => `${source}/${name}`).map(({ 0: first, length }) => {
    const labels = Object.entries(first.labels).map(([name, value]) => plainLine(`${name}=${value}`, 100));
    return [plainLine(first.name, 100), first.source, String(length), listOf(labels, LABELS_SHOWN)];
  });
  return table(["Name", "Source", "Count", "Labels of the first"], rows);
}

function record({ journal, caseFile }: Bundle): Paragraphs {
  const head = journal.at(-1);
  return [
    head && literal(`The journal has ${count(journal.length, "entry", "entries")} and ends in ${head.hash}.`),
    caseFile &&
      `The JSON bundle holds ${count(caseFile.facts.length, "recorded fact")}; \`kubemend replay\` diagnoses them again offline.`,
  ];
}
