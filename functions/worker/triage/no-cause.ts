import type { Finding } from "../../../shared/domain/finding.ts";
import { leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { NewEntry } from "../../../shared/domain/journal.ts";
import { blindSpot, playbooksWith } from "../../../shared/domain/ruled-out.ts";
import { listOf, plainLine, sentence } from "../../../shared/domain/text.ts";
import { formatDuration, HOUR, iso, SECOND } from "../../../shared/domain/time.ts";
import { concerns } from "../diagnosis/explain.ts";
import { closing, entry, type Patch, type Update } from "../incidents/change.ts";
import { scheduleDiagnosis } from "../incidents/patrol.ts";
import { accountsFor, answerTo } from "./answers.ts";
import { goneUnrepaired, isGone } from "./standing.ts";
import { diagnosed, mergeInto, type Triage } from "./triage.ts";

/** An outage of the API gets this long to pass before a person is called. */
const RETRIES_MS = [3 * SECOND, 10 * SECOND];
const LONGEST_WAIT_MS = 6 * HOUR;

const withRemedy = ({ summary, remedy = "" }: Finding) => `${sentence(summary)} ${remedy}`.trim();

function healthySummary(findings: Finding[], all: Finding[]): string {
  const elsewhere = all.find(({ verdict, explainedBy }) => verdict === "fault" && !explainedBy);
  if (elsewhere)
    return `No fault was found here. This one has an incident of its own: ${sentence(elsewhere.summary)}`;
  const [only, ...more] = findings;
  if (only && !only.explainedBy && more.length === 0) return `No fault was found. ${sentence(only.summary)}`;
  const checked = playbooksWith("ruled-out", findings);
  return checked.length > 0 ? `No fault was found. Ruled out: ${listOf(checked)}.` : "No fault was found.";
}

function notCoveredSummary(name: string, own: Finding[], considered: Finding[], all: Finding[]): string {
  const gap = own.find(({ skipped }) => skipped);
  const why = gap ? ` ${withRemedy(gap)}` : "";
  return `No check looked at what ${plainLine(name, 80)} is about, so it may well be right.${why} Of the other checks: ${healthySummary(considered, all)}`;
}

/** What becomes of an incident that no cause was found for. */
function endingOf(
  { change: { now }, diagnosis, services }: Triage,
  incident: StoredIncident,
): [Finding | undefined, Patch, NewEntry[]] {
  const { findings: all } = diagnosis;
  const { playbooks } = services.plugins;
  const relevant = all.filter((finding) => concerns(finding, incident.target));
  const asked = relevant.filter(({ playbook }) => playbook === incident.requested);
  const behind = relevant.filter(({ playbook }) => asked.some(({ explainedBy }) => explainedBy === playbook));
  const considered = incident.requested ? [...asked, ...behind] : relevant;
  const findings = considered.filter(({ explainedBy }) => !explainedBy);
  const doubts = findings.filter(({ verdict, mistake }) => verdict === "unsure" && !mistake);

  const defer = (finding: Finding, inMs: number): [Finding, Patch, NewEntry[]] => {
    const summary = `Waiting: ${sentence(finding.summary)}`;
    const entries = incident.status === "deferred" ? [] : [entry("deferred", summary)];
    return [finding, { status: "deferred", summary, wakeAt: iso(now + inMs) }, entries];
  };
  const moving = doubts.find(({ lookAgainInMs }) => lookAgainInMs !== undefined);
  if (moving?.lookAgainInMs !== undefined) {
    if (now - Date.parse(incident.createdAt) < LONGEST_WAIT_MS) return defer(moving, moving.lookAgainInMs);
    return [
      moving,
      ...closing("escalated", `No answer after ${formatDuration(LONGEST_WAIT_MS)}. ${withRemedy(moving)}`),
    ];
  }

  const [doubt = blindSpot(considered)] = doubts;
  const retryInMs =
    doubts.length > 0 && doubts.every(({ transient }) => transient) ? RETRIES_MS[incident.looks] : undefined;
  if (doubt && retryInMs !== undefined) return defer(doubt, retryInMs);
  // A doubt explains nothing, so it pages whatever the alert's severity.
  if (doubt)
    return [
      doubt,
      ...closing("escalated", `Unsure, so nothing was changed. ${withRemedy(doubt)}`, { quiet: false }),
    ];

  const wanted = [incident.requested, ...(incident.wantedBy ?? [])];
  const broken = findings.find(({ mistake, playbook }) => mistake && wanted.includes(playbook));
  if (broken) return [broken, ...closing("no-action", withRemedy(broken), { outcome: "not-covered" })];

  const alert = incident.requested === null ? incident.alert : undefined;
  const byDesign = findings.find(
    (one) => one.verdict === "expected" && accountsFor(playbooks, one, all, alert),
  );
  const { own, ruledOut } = answerTo(playbooks, incident, diagnosis);
  if (!byDesign && alert && !ruledOut) {
    const summary = notCoveredSummary(alert.name, own, considered, all);
    return [undefined, ...closing("no-action", summary, { outcome: "not-covered" })];
  }
  if (!byDesign)
    return [
      asked[0] ?? own[0],
      ...closing("no-action", own.length === 1 ? healthySummary(own, own) : healthySummary(considered, all), {
        outcome: "healthy",
      }),
    ];
  const wakeAt = byDesign.lookAgainInMs === undefined ? null : iso(now + byDesign.lookAgainInMs);
  return [byDesign, ...closing("no-action", sentence(byDesign.summary), { outcome: "expected", wakeAt })];
}

/** Incidents that were escalated with no cause and are still in their cool-down, by summary. */
async function recentDoubts({
  change,
  diagnosis,
  policy,
}: Triage): Promise<Map<string | undefined, StoredIncident>> {
  const latest = await change.tx.findIncidents(
    { clusters: [diagnosis.scene.cluster], statuses: ["escalated"] },
    5,
  );
  const recent = latest.filter(
    ({ causeKey, closedAt, waiting }) =>
      causeKey === null && waiting !== false && change.now - Date.parse(closedAt ?? "") < policy.coolDownMs,
  );
  return new Map(recent.map((incident) => [incident.summary, incident]));
}

/** An incident that had a cause keeps it, with its evidence, unless a later look has something to put in its place. */
function keepingCause(
  triage: Triage,
  incident: StoredIncident,
  [ending, entries]: Update,
): Update | undefined {
  if (leadFinding(incident)?.verdict !== "fault") return undefined;
  if (ending.status === "deferred") return [{ ...ending, looks: incident.looks + 1 }, entries];
  if (ending.outcome !== "healthy" && ending.outcome !== "not-covered") return undefined;
  if (isGone(triage, incident)) return goneUnrepaired();
  const summary = "The fault no longer shows, so nothing was changed.";
  return ending.outcome === "healthy" ? goneUnrepaired(summary) : [ending, entries];
}

export async function concludeWithoutCause(
  triage: Triage,
  incidents: readonly StoredIncident[],
): Promise<void> {
  if (incidents.length === 0) return;
  const { change } = triage;
  const escalated = await recentDoubts(triage);
  for (const incident of incidents) {
    const [lead, ending, entries] = endingOf(triage, incident);
    const kept = keepingCause(triage, incident, [ending, entries]);
    if (kept) {
      await change.save(incident, ...kept);
      continue;
    }
    // One unreachable cluster is one page, however many of its nodes were asked about.
    const repeats = ending.status === "escalated" && incident.requested === null;
    const twin = repeats ? escalated.get(ending.summary) : undefined;
    if (twin) {
      escalated.set(ending.summary, await mergeInto(change, twin, [incident]));
      continue;
    }
    const [facts, noted] = await diagnosed(triage, incident, lead);
    const patch = { ...facts, causeKey: null, plan: null, approval: null, ...ending };
    const saved = await change.save(incident, patch, [...noted, ...entries]);
    if (saved.status === "escalated") escalated.set(saved.summary, saved);
  }
}

/** A patrol has no incident to carry a wake-up time, nor has a healthy verdict, so they ask for another look. */
export async function lookAgainLater({ change, diagnosis, batch, held, services }: Triage): Promise<void> {
  const { cluster, thorough } = diagnosis.scene;
  const patrol = batch.size === 0;
  const open = diagnosis.findings.filter(
    ({ verdict, explainedBy }) => !explainedBy && (patrol || verdict === "healthy"),
  );
  const waits = open.flatMap(({ lookAgainInMs }) => lookAgainInMs ?? []);
  if (waits.length > 0)
    await scheduleDiagnosis(change, cluster, { at: change.now + Math.min(...waits), thorough, held });

  const blind = open.find(({ verdict, cause }) => verdict === "unsure" && !cause);
  if (blind && waits.length === 0)
    services.log.warn({ cluster, reason: withRemedy(blind) }, "the patrol could not check everything");
}
