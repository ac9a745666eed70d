import { type Incident, leadFinding, waitsForPerson } from "../../shared/domain/incident.ts";
import type { Overview } from "../../shared/domain/overview.ts";
import { describeTarget } from "../../shared/domain/target.ts";
import { count, listOf } from "../../shared/domain/text.ts";
import type { Page } from "../../shared/store/store.ts";
import { gravestFirst, healthView } from "../views/health.ts";
import { LEFTOVERS_TITLE, leftoversView, TAKEN_NODES_TITLE } from "../views/leftovers.ts";
import { describeWaiting, pauseNotice, progressOf, relativeTime } from "../views/wording.ts";
import type { Scrub } from "./incident-summary.ts";
import { bulleted, type Message, type Part, shortId, stateOf } from "./message.ts";

export const MOST_LINES = 15;

function incidentLine(incident: Incident, now: number): string {
  const what = leadFinding(incident)?.cause;
  const where = describeTarget(incident.target);
  const when = relativeTime(incident.createdAt, now);
  const progress = progressOf(incident);
  const state = `${stateOf(incident)}${progress ? ` (${progress})` : ""}`;
  return `${shortId(incident.id)} ${state}: ${what ? `${what} on ` : ""}${where}, ${when}`;
}

function describeCluster({
  name,
  health,
  mode,
  openIncidents,
  waiting,
  budget,
}: Overview["clusters"][number]): string {
  const busy = budget.nodesUnderRepair.length > 0 ? `, ${listOf(budget.nodesUnderRepair)} under repair` : "";
  const rate = `${budget.repairsLastHour} of ${budget.hourlyLimit} repairs this hour`;
  return `[${healthView(health).label}] ${name}: ${mode} mode, ${count(openIncidents, "open incident")}, ${describeWaiting(waiting)}, ${rate}${busy}`;
}

type Some<T> = Pick<Page<T>, "items" | "total">;

export function listing(
  preview: string,
  lists: Record<string, string[] | Some<string>>,
  scrub: Scrub,
): Message {
  const parts = Object.entries(lists).flatMap(([heading, list]): Part[] => {
    const { items, total } = Array.isArray(list) ? { items: list, total: list.length } : list;
    const lines = bulleted(items.slice(0, MOST_LINES).map((line) => scrub(line, 240)));
    if (total > MOST_LINES) lines.push(`… and ${total - MOST_LINES} more`);
    return lines.length === 0 ? [] : [{ heading, lines }];
  });
  return { preview, parts: parts.length > 0 ? parts : [{ lines: [preview] }] };
}

export function statusMessage(overview: Overview, scrub: Scrub): Message {
  const { clusters, pauses, sources, workarounds, alerts } = overview;
  const now = Date.parse(overview.now);
  const open = clusters.reduce((sum, { openIncidents }) => sum + openIncidents, 0);
  const breakers = clusters.flatMap(({ name, breaker }) =>
    breaker ? `The breaker of ${name} is open: ${breaker.reason}` : [],
  );
  const lists = {
    "Needs attention": alerts.map(({ summary }) => summary),
    "Repairs are stopped": [
      ...pauses.map((pause) => `Pause ${pause.id}: ${pauseNotice(pause, now)}`),
      ...breakers,
    ],
    Clusters: gravestFirst(clusters.toSorted((a, b) => b.openIncidents - a.openIncidents)).map(
      describeCluster,
    ),
    [TAKEN_NODES_TITLE]: clusters.flatMap(({ name, takenNodes }) =>
      takenNodes.length > 0 ? `${name}: ${listOf(takenNodes)}` : [],
    ),
    Sources: sources
      .toSorted((a, b) => Number(b.problem !== null) - Number(a.problem !== null))
      .map(
        ({ name, lastHeardAt: at, problem }) =>
          `${name}: ${problem ?? (at ? relativeTime(at, now) : "not heard yet")}`,
      ),
    "Workarounds in place": workarounds.map((incident) => incidentLine(incident, now)),
    [LEFTOVERS_TITLE]: leftoversView(overview).map(
      ({ cluster, summary, incidentId }) => `${cluster}: ${summary} (${shortId(incidentId)})`,
    ),
  };
  return listing(`${count(clusters.length, "cluster")}, ${count(open, "open incident")}`, lists, scrub);
}

/** `waiting` is oldest first, and `open` has none of them. */
export function incidentsMessage(
  { waiting, open, closed }: { waiting: Some<Incident>; open: Some<Incident>; closed: Incident[] },
  now: number,
  scrub: Scrub,
): Message {
  const line = (incident: Incident) => incidentLine(incident, now);
  const lines = ({ items, total }: Some<Incident>) => ({ items: items.map(line), total });
  const counts = `${waiting.total} waiting for a person, ${count(open.total, "other open incident")}`;
  return listing(
    waiting.total + open.total + closed.length === 0 ? "No incidents." : counts,
    {
      [`Waiting for a person (${waiting.total})`]: lines(waiting),
      Open: lines(open),
      "Closed lately": closed.filter((incident) => !waitsForPerson(incident)).map(line),
    },
    scrub,
  );
}
