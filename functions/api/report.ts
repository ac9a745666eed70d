import type { Endings, Report, Tally } from "../../shared/domain/report.ts";
import { iso } from "../../shared/domain/time.ts";
import type { PastFault } from "../../shared/store/store.ts";
import { groupBy } from "../views/group-by.ts";
import { findCluster } from "../worker/find-target.ts";
import { type Scoped, within } from "../worker/scope.ts";
import type { ReportQuery } from "./contract.ts";

function timesOf(spans: number[]): Tally["timeToCause"] {
  const sorted = spans.toSorted((a, b) => a - b);
  const [medianMs, slowestMs] = [sorted[Math.ceil(sorted.length / 2) - 1], sorted.at(-1)];
  return medianMs === undefined || slowestMs === undefined ? null : { medianMs, slowestMs };
}

function endingsOf(faults: readonly PastFault[]): Endings {
  const ended = (as: PastFault["status"]) => faults.filter(({ status }) => status === as).length;
  return {
    faults: faults.length,
    repaired: ended("repaired"),
    mitigated: ended("mitigated"),
    escalated: ended("escalated"),
  };
}

function tallyOf(faults: readonly PastFault[]): Tally {
  const mended = faults.filter(({ status }) => status === "repaired" || status === "mitigated");
  return {
    ...endingsOf(faults),
    timeToCause: timesOf(faults.flatMap(({ startedAt, foundAt }) => (foundAt ? foundAt - startedAt : []))),
    timeToRepair: timesOf(
      mended.flatMap(({ startedAt, closedAt }) => (closedAt ? closedAt - startedAt : [])),
    ),
  };
}

const dayOf = ({ startedAt }: PastFault) => iso(startedAt).slice(0, 10);

const largestFirst = (faults: readonly PastFault[], keyOf: (fault: PastFault) => unknown) =>
  groupBy(faults, (fault) => JSON.stringify(keyOf(fault))).sort((a, b) => b.length - a.length);

export async function makeReport(scope: Scoped, query: ReportQuery): Promise<Report> {
  const { store } = within(scope, scope.actor, query.cluster);
  const until = await store.now();
  const since = until - query.since;
  const history = await store.history({ since });
  // A cluster that has left the config still has a past. A mistyped name has neither.
  if (query.cluster && history.clusters.length === 0) await findCluster(scope, query.cluster);
  const faults = history.faults.toReversed();
  const byCluster = new Map(groupBy(faults, ({ cluster }) => cluster).map((own) => [own[0].cluster, own]));
  return {
    since: iso(since),
    until: iso(until),
    total: {
      incidents: history.clusters.reduce((sum, { incidents }) => sum + incidents, 0),
      unexplained: history.clusters.reduce((sum, { unexplained }) => sum + unexplained, 0),
      ...tallyOf(faults),
    },
    days: groupBy(history.faults, dayOf).map((group) => ({ day: dayOf(group[0]), ...endingsOf(group) })),
    causes: largestFirst(faults, ({ playbook, cause }) => [playbook, cause]).map((group) => ({
      cause: group[0].cause,
      playbook: group[0].playbook,
      ...tallyOf(group),
      clusters: largestFirst(group, ({ cluster }) => cluster).map((own) => ({
        cluster: own[0].cluster,
        faults: own.length,
      })),
    })),
    clusters: history.clusters
      .map((row) => ({ ...row, ...tallyOf(byCluster.get(row.cluster) ?? []) }))
      .sort((a, b) => b.faults - a.faults || b.incidents - a.incidents),
    returning: largestFirst(faults, ({ cluster, cause, subject }) => [
      cluster,
      cause,
      [subject?.kind, subject?.namespace, subject?.name],
    ])
      .filter((group) => group.length > 1)
      .map(([{ cause, cluster, subject, startedAt, id }, ...earlier]) => ({
        cause,
        cluster,
        subject,
        times: earlier.length + 1,
        lastAt: iso(startedAt),
        incidentId: id,
      })),
    uncovered: history.uncovered,
  };
}
