import { isOpen, leadFinding, OPEN_STATUSES, type StoredIncident } from "../../../shared/domain/incident.ts";
import { clusterTarget, describeSubject, reachOf, type Target } from "../../../shared/domain/target.ts";
import { sentence } from "../../../shared/domain/text.ts";
import type { Claim } from "../diagnosis/claims.ts";
import { concerns } from "../diagnosis/explain.ts";
import { awaitsDiagnosis, closing, entry } from "../incidents/change.ts";
import { gate, propose } from "../incidents/gate.ts";
import { requestLook } from "../incidents/patrol.ts";
import { absorb, diagnosed, type Round } from "./round.ts";
import { lookAgainLater, settle } from "./settle.ts";
import { holderOf, repairUnderWay, retireGoneFaults } from "./standing.ts";

/** Whether this cause is the answer that a waiting incident was opened for. */
function answers({ batch, diagnosis }: Round, claim: Claim, incident: StoredIncident): boolean {
  const { id, target, requested } = incident;
  if (!concerns(claim.finding, target)) return false;
  // One that came during the diagnosis keeps its own turn, unless the cause plainly covers it.
  if (!batch.has(id)) return requested === null && (target.kind !== "cluster" || !claim.finding.about);
  const { playbook } = claim.finding;
  if (!requested || requested === playbook) return true;
  return diagnosis.findings.some((other) => other.playbook === requested && other.explainedBy === playbook);
}

/** Whether an alert's own target was found sound, so that its cause, if any, lies with a peer. */
function isSound({ batch, diagnosis }: Round, { id, requested, target }: StoredIncident): boolean {
  const own = diagnosis.findings.filter((finding) => concerns(finding, target));
  const clear = own.every(({ verdict }) => verdict === "healthy" || verdict === "not-applicable");
  return batch.has(id) && requested === null && target.kind === "node" && clear;
}

function targetOf({ diagnosis: { scene, everyNode } }: Round, { finding: { about } }: Claim): Target {
  const [name, ...more] = about ?? [];
  if (name === undefined || more.length > 0) return clusterTarget(scene.cluster);
  return (
    everyNode?.get(name) ??
    scene.targets.find((target) => target.name === name) ??
    clusterTarget(scene.cluster)
  );
}

function escalation({ finding }: Claim): string {
  if (finding.verdict === "unsure") return `${sentence(finding.summary)} ${finding.remedy ?? ""}`.trim();
  return `${sentence(finding.summary)} kubemend has no repair that it can safely run.`;
}

/** Makes an incident the one for this cause, and takes it as far as the gate. */
async function adopt(round: Round, incident: StoredIncident, claim: Claim): Promise<StoredIncident> {
  const { change, policy } = round;
  const [facts, noted] = await diagnosed(round, incident, claim.finding);
  const [next, entries] = claim.plan
    ? propose({ ...incident, ...facts }, claim.plan, policy, change.now)
    : closing("escalated", escalation(claim), { plan: null, approval: null, standing: true });
  const worked =
    claim.plan?.steps.flatMap(({ node }) => (node && round.diagnosis.everyNode?.get(node)) || []) ?? [];
  const nodeUids = Object.fromEntries(worked.map(({ name, uid = "" }) => [name, uid]));
  return change.save(incident, { ...facts, causeKey: claim.key, nodeUids, ...next }, [...noted, ...entries]);
}

/** An open incident that has not begun its repair follows the latest plan, and the latest mode. */
async function refresh(round: Round, holder: StoredIncident, claim: Claim): Promise<StoredIncident> {
  const parked = holder.status === "awaiting-approval" || holder.status === "deferred";
  if (!parked || holder.repair || !holder.plan || !claim.plan || holder.causeKey !== claim.key) return holder;
  const freed =
    holder.status === "awaiting-approval" && !gate(holder, holder.plan, round.policy, round.change.now);
  return freed || holder.plan.hash !== claim.plan.hash ? adopt(round, holder, claim) : holder;
}

async function openFor(round: Round, claim: Claim, held: boolean): Promise<StoredIncident> {
  const { subject, playbook } = claim.finding;
  const by = round.batch.size > 0 ? "A diagnosis of something else" : "The patrol";
  const summary = `${by} found a fault${subject ? ` in ${describeSubject(subject)}` : ""} (${playbook}).`;
  return round.change.open(targetOf(round, claim), { held }, [entry("opened", summary)]);
}

/** Gives each cause one incident, folds the waiting incidents into those, and settles the rest. */
export async function merge(round: Round): Promise<void> {
  const { change, diagnosis, lane, batch } = round;
  const { cluster } = diagnosis.scene;
  const open = await change.tx.findIncidents({ clusters: [cluster], statuses: OPEN_STATUSES });
  const waiting = new Set(
    open.filter((one) => awaitsDiagnosis(one) && reachOf(one.target) === lane).reverse(),
  );
  const take = (wanted: (incident: StoredIncident) => boolean) =>
    [...waiting].filter((one) => wanted(one) && waiting.delete(one));

  const onlyAsking = batch.size > 0 && open.every(({ id, held }) => held || !batch.has(id));
  await retireGoneFaults(round, open);
  const repairs = await repairUnderWay(round, open);

  // An incident that is diagnosed again keeps its cause. New causes then pick before those that have an incident.
  const known = await Promise.all(
    diagnosis.claims.map((claim) => change.tx.findIncidents({ causeKey: claim.key }, 1)),
  );
  const own = diagnosis.claims.map((claim) => take(({ causeKey }) => causeKey === claim.key));
  const turns = diagnosis.claims
    .map((claim, index) => ({
      claim,
      own: own[index] ?? [],
      seen: known[index]?.some((one) => isOpen(one) || one.standing),
    }))
    .sort((a, b) => Number(a.seen) - Number(b.seen));

  let newNodeCauses = 0;
  for (const { claim, own } of turns) {
    const concerned = [...own, ...take((incident) => answers(round, claim, incident))];
    const asked = concerned.some(({ requested }) => requested !== null);
    const existing = own.length > 0 ? undefined : await holderOf(round, claim, asked, repairs);
    // A symptom often shows on another node than its cause. Only a new fault is taken for that cause.
    if (!existing) concerned.push(...take((incident) => isSound(round, incident)));
    const first = existing ?? own[0] ?? concerned.find(({ requested }) => requested !== null) ?? concerned[0];
    const others = concerned.filter((incident) => incident !== first);
    const holder = await absorb(change, first ?? (await openFor(round, claim, onlyAsking)), others);
    if (existing) await refresh(round, holder, claim);
    else {
      await adopt(round, holder, claim);
      if (claim.finding.about) newNodeCauses += 1;
    }
  }

  // Half-way through a repair, the cluster shows symptoms that belong to it.
  for (const repair of repairs) {
    const lead = leadFinding(repair);
    const stirredUp = take(
      ({ id, requested, target }) => batch.has(id) && requested === null && !!lead && concerns(lead, target),
    );
    const latest = stirredUp.length > 0 && (await change.tx.incident(repair.id));
    if (latest) await absorb(change, latest, stirredUp);
  }
  await settle(
    round,
    take(({ id }) => batch.has(id)),
  );
  if (lane !== "cluster") return;
  await lookAgainLater(round);
  // Each sampled node may have had a fault of its own, and so may those that were not sampled.
  const unsampled = (diagnosis.everyNode?.size ?? 0) > diagnosis.scene.nodes.length;
  if (newNodeCauses > 0 && unsampled)
    await requestLook(change, cluster, {
      thorough: diagnosis.scene.thorough,
      nodes: diagnosis.passedOver,
      signals: diagnosis.scene.signals,
    });
}
