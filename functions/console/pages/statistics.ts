import { leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import { groupBy } from "../../views/group-by.ts";

/** By nearest rank. */
function percentile(sorted: readonly number[], share: number): number | undefined {
  return sorted[Math.ceil(sorted.length * share) - 1];
}

function timeToRepair({ status, createdAt, closedAt }: StoredIncident): number[] {
  const mended = (status === "repaired" || status === "mitigated") && closedAt;
  return mended ? [Date.parse(closedAt) - Date.parse(createdAt)] : [];
}

/** Takes incidents newest first. A fault repeats when its cause comes back on the same subject. */
export function playbookStatistics(incidents: readonly StoredIncident[]) {
  const faults = incidents.flatMap((incident) => {
    const finding = leadFinding(incident);
    const counts = finding?.verdict === "fault" && !incident.reviewOf && !incident.mergedInto;
    return counts ? [{ incident, finding }] : [];
  });
  const causes = groupBy(faults, ({ incident, finding: { playbook, cause, subject } }) =>
    [incident.target.cluster, playbook, cause, subject?.kind, subject?.namespace, subject?.name].join("/"),
  );
  const repeating = causes
    .filter((group) => group.length > 1)
    .map((group) => ({ ...group[0], times: group.length }))
    .sort((a, b) => b.times - a.times);

  const playbooks = groupBy(faults, ({ finding }) => finding.playbook).map((group) => {
    const { playbook } = group[0].finding;
    const times = group.flatMap(({ incident }) => timeToRepair(incident)).sort((a, b) => a - b);
    const own = repeating.filter(({ finding }) => finding.playbook === playbook);
    return {
      playbook,
      faults: group.length,
      repaired: times.length,
      escalated: group.filter(({ incident }) => incident.status === "escalated").length,
      repeats: own.reduce((sum, { times }) => sum + times - 1, 0),
      medianMs: percentile(times, 0.5),
      slowestMs: times.at(-1),
    };
  });
  return { playbooks: playbooks.sort((a, b) => b.faults - a.faults), repeating };
}
