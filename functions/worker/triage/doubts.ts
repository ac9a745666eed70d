import { leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import { rulesOut } from "../../../shared/domain/ruled-out.ts";
import { reachOf } from "../../../shared/domain/target.ts";
import { concerns } from "../diagnosis/explain.ts";
import { clearing, entry } from "../incidents/change.ts";
import { isGone, SEEN_GONE } from "./standing.ts";
import type { Triage } from "./triage.ts";

/** What this diagnosis makes of an escalation that named no cause. Undefined while it has not looked as well as the first. */
function answerTo({ diagnosis, reach }: Triage, { target, findings: earlier }: StoredIncident) {
  const { scene, everyNode } = diagnosis;
  if (reachOf(target) !== reach) return undefined;
  if (target.kind === "node" && everyNode && !everyNode.has(target.name)) return "gone";

  // Where nothing at all could be seen, as when the cluster did not answer, any answer shows that this has passed.
  const wasBlind = !earlier.some(({ verdict }) => verdict === "healthy");
  const examined = [...scene.nodes, ...scene.targets.map(({ name }) => name)].includes(target.name);
  if (!examined && target.kind !== "cluster" && !(wasBlind && reach === "cluster")) return undefined;

  const findings = diagnosis.findings.filter((finding) => concerns(finding, target));
  if (findings.some(({ verdict, explainedBy }) => verdict === "unsure" && !explainedBy)) return undefined;
  const doubted = earlier.filter(({ verdict }) => verdict === "unsure");
  const lookedAgain = wasBlind
    ? findings.some(({ verdict }) => verdict === "healthy" || verdict === "fault")
    : doubted.every(({ playbook }) => {
        const own = findings.filter((finding) => finding.playbook === playbook);
        return own.length > 0 && (scene.thorough || own.every(rulesOut));
      });
  if (!lookedAgain) return undefined;
  return findings.some(({ verdict }) => verdict === "fault") ? "explained" : "gone";
}

/** Ends the wait of escalations that have no standing fault by which to tell that they are over. */
export async function settleDoubts(triage: Triage): Promise<void> {
  const { change, diagnosis } = triage;
  const { cluster, now } = diagnosis.scene;
  const waiting = await change.tx.findIncidents({
    clusters: [cluster],
    statuses: ["escalated"],
    waiting: true,
  });
  for (const incident of waiting) {
    // A workaround makes its fault look gone, so only a person can tell that its review is dealt with.
    if (incident.standing || incident.reviewOf !== null || Date.parse(incident.closedAt ?? "") > now)
      continue;
    const answer = leadFinding(incident) ? isGone(triage, incident) && "gone" : answerTo(triage, incident);
    if (answer === "gone") await change.save(incident, ...clearing(change, SEEN_GONE));
    if (answer === "explained") {
      const summary = "A later diagnosis found a fault, which has an incident of its own.";
      await change.save(incident, { waiting: false }, [entry("explained", summary)]);
    }
  }
}
