import {
  hasWritten,
  isOnlyAsked,
  isOpen,
  leadFinding,
  OPEN_STATUSES,
  type StoredIncident,
  waitsForPerson,
} from "../../../shared/domain/incident.ts";
import { rulesOut } from "../../../shared/domain/ruled-out.ts";
import { reachOf } from "../../../shared/domain/target.ts";
import { DAY } from "../../../shared/domain/time.ts";
import { canExplain, overlap } from "../diagnosis/explain.ts";
import type { RootCause } from "../diagnosis/root-causes.ts";
import { playbookNamed } from "../engine-services.ts";
import { type Change, clearing, closing, entry } from "../incidents/change.ts";
import { modeOf } from "../incidents/gate.ts";
import { endedLadder } from "../incidents/ladder.ts";
import { scheduleDiagnosis } from "../incidents/patrol.ts";
import { reviewKey } from "../incidents/review.ts";
import { type Triage, workOn } from "./triage.ts";

/** An escalated fault that is still there is raised again after this long. */
const REMINDER_MS = DAY;

export const SEEN_GONE = "A later diagnosis shows that the fault has gone.";

/** The incident keeps its findings, and so its cause. */
export const goneUnrepaired = (summary = "The fault has gone, so nothing was changed.") =>
  closing("no-action", summary, { outcome: "healthy", plan: null, repair: null });

export function isGone(
  { diagnosis: { scene, findings, rootCauses, everyNode } }: Triage,
  incident: StoredIncident,
): boolean {
  const lead = leadFinding(incident);
  if (!lead || rootCauses.some(({ key }) => key === incident.causeKey)) return false;
  if (incident.target.kind === "node" && everyNode && !everyNode.has(incident.target.name)) return true;
  const examined = [...scene.nodes, ...scene.targets.map(({ name }) => name)];
  // No sample has a host without a Node, such as an external etcd member's.
  const isBeyondNodes = lead.subject?.kind === "Host" && reachOf(incident.target) === "cluster" && everyNode;
  if (lead.about && !isBeyondNodes && !lead.about.some((name) => examined.includes(name))) return false;
  const own = findings.filter(
    (finding) =>
      finding.playbook === lead.playbook &&
      overlap(finding, lead) &&
      (finding.item === undefined || finding.item === lead.item) &&
      (finding.lookedFor?.includes(lead.cause ?? "") ?? true),
  );
  return own.length > 0 && own.every(rulesOut);
}

/** A fault that someone else has mended needs no approval, and no longer stands. */
export async function closeGoneFaults(triage: Triage, open: readonly StoredIncident[]): Promise<void> {
  const { change, diagnosis } = triage;
  const parked = open.filter(({ status, plan, repair, reviewOf }) => {
    return (
      (status === "awaiting-approval" || status === "deferred") &&
      plan &&
      !hasWritten({ repair }) &&
      reviewOf === null
    );
  });
  for (const incident of parked.filter((one) => isGone(triage, one))) {
    await change.save(incident, ...goneUnrepaired());
  }
  // A workaround makes its own fault look gone.
  const standing = await change.tx.findIncidents({ clusters: [diagnosis.scene.cluster], standing: true });
  for (const incident of standing.filter((one) => one.status !== "mitigated" && isGone(triage, one))) {
    await change.save(incident, ...clearing(change, SEEN_GONE));
  }
}

/** Repairs that were changing the cluster while this diagnosis read it. */
export async function repairUnderWay(
  { change, diagnosis: { scene } }: Triage,
  open: readonly StoredIncident[],
) {
  const busy = open.filter(({ status, repair, proof }) => {
    return (
      (status === "repairing" || status === "verifying") && repair !== null && proof?.result !== "passed"
    );
  });
  const recent = await change.tx.findIncidents(
    { clusters: [scene.cluster], statuses: ["repaired", "mitigated"] },
    5,
  );
  return [
    ...busy,
    ...recent.filter(({ closedAt }) => closedAt !== null && Date.parse(closedAt) >= scene.now),
  ];
}

function mayFollowFrom({ services }: Triage, { finding }: RootCause, repair: StoredIncident): boolean {
  const lead = leadFinding(repair);
  const [cause, effect] = [
    playbookNamed(services, lead?.playbook),
    playbookNamed(services, finding.playbook),
  ];
  if (!lead || !cause || !effect || !overlap(lead, finding)) return false;
  // Runbooks share the top layer, and have nothing else in common.
  const related = cause === effect || (cause.layer === effect.layer && cause.layer !== "workload");
  return related || canExplain(cause, effect);
}

/** Whether a closed incident is still the answer to this fault. */
function stillAnswers({ change, policy }: Triage, incident: StoredIncident, rootCause: RootCause): boolean {
  const { status, outcome, plan, closedAt } = incident;
  // A guess, such as that of a failed probe, is no news about a fault that is known.
  if (rootCause.finding.verdict === "unsure") return true;
  // The last rung has called a person already, so it is no news that no rung is left.
  const same = plan?.hash === rootCause.plan?.hash || (!rootCause.plan && endedLadder(incident));
  if (!same || leadFinding(incident)?.verdict === "unsure") return false;
  if (outcome === "observed") return modeOf(incident, policy).mode === "observe";
  if (status === "escalated")
    return (
      plan?.once === true || change.now - Date.parse(incident.closed?.at ?? closedAt ?? "") < REMINDER_MS
    );
  return status !== "mitigated";
}

/**
 * The incident that already deals with this cause, or else the closed one that a new incident replaces. An operator's
 * request for a repair overrides a closed one.
 */
export async function incidentForCause(
  triage: Triage,
  rootCause: RootCause,
  asked: boolean,
  repairs: readonly StoredIncident[],
): Promise<{ existing?: StoredIncident; replaced?: StoredIncident }> {
  const { change, diagnosis } = triage;
  for (const causeKey of [rootCause.key, reviewKey(rootCause.key)]) {
    const [open] = await change.tx.findIncidents({ causeKey, statuses: OPEN_STATUSES }, 1);
    if (open && (triage.held || !isOnlyAsked(open))) return { existing: open };
  }

  const repair = repairs.find((one) => mayFollowFrom(triage, rootCause, one));
  if (repair) {
    const { cluster, thorough, signals } = diagnosis.scene;
    await scheduleDiagnosis(change, cluster, {
      at: change.now + (isOpen(repair) ? 30_000 : 0),
      thorough,
      signals,
      held: triage.held,
      nodes: rootCause.finding.about,
    });
    return { existing: await change.tx.incident(repair.id) };
  }

  const [earlier] = await change.tx.findIncidents({ causeKey: rootCause.key, standing: true }, 1);
  if (!earlier) return {};
  if (!asked && stillAnswers(triage, earlier, rootCause)) return { existing: earlier };
  if (!asked && earlier.status === "mitigated" && earlier.plan?.once) {
    const summary = `The stop-gap was reverted, and kubemend does not fight over it. ${earlier.plan.permanentFix}`;
    return { existing: await change.save(earlier, ...closing("escalated", summary)) };
  }
  // Another sample of nodes may give another plan, which must not lift the rejection of the first.
  // Nor does a look that starts a ladder again make the next alert call a person again.
  if (triage.held && (earlier.outcome === "rejected" || endedLadder(earlier))) return {};
  return { replaced: earlier };
}

/** Passes a standing fault to its new incident. An escalation's notes go with it, and so does whoever still works on it. */
export async function handOver(change: Change, earlier: StoredIncident, next: StoredIncident) {
  const { id, status, notes, taken, continues, quiet, plan } = earlier;
  const continuedIn = status === "escalated" ? next.id : undefined;
  await change.save(earlier, { standing: false, wakeAt: null, continuedIn }, [
    entry("superseded", `The fault was found again, and has a new incident, ${next.id}.`),
  ]);
  if (!continuedIn) return continues && !next.continues ? change.save(next, { continues }) : next;
  // One that paged nobody passes on the page that it held.
  const work = {
    continues: (quiet && !plan && continues) || id,
    notes,
    taken: waitsForPerson(earlier) ? taken : undefined,
  };
  return change.save(next, workOn([work, next]));
}
