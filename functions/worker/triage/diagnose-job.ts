import type { Cluster } from "../../../shared/clients/cluster.ts";
import {
  isOnlyAsked,
  leadFinding,
  OPEN_STATUSES,
  type StoredIncident,
} from "../../../shared/domain/incident.ts";
import { hintOf, type Signal } from "../../../shared/domain/signal.ts";
import { clusterTarget, Reach, reachOf, targetKey } from "../../../shared/domain/target.ts";
import { diagnose, type Question } from "../diagnosis/diagnose.ts";
import { healthOf } from "../diagnosis/health.ts";
import { packCaseFile } from "../diagnosis/packing.ts";
import { SAMPLE_SIZE } from "../diagnosis/sample.ts";
import { type EngineServices, policyOf } from "../engine-services.ts";
import { awaitsDiagnosis, closing, DIAGNOSE, diagnoseJob, nextWork, transact } from "../incidents/change.ts";
import { failedRungsIn } from "../incidents/ladder.ts";
import { notePatrol, type Patrol, patrolDueAt, patrolOf, wantsProbes } from "../incidents/patrol.ts";
import { type EngineJob, gathererFor, type Work } from "../jobs/work.ts";
import { merge } from "./merge.ts";
import { endOutage, noteOutage } from "./outage.ts";
import { noteRests } from "./rest.ts";
import { noteVerdict } from "./verdicts.ts";

/** Objects go one by one, so that what is asked about one never makes a runbook look at another. */
const MOST_TARGETS: Record<Reach, number> = {
  cluster: SAMPLE_SIZE,
  host: SAMPLE_SIZE,
  machine: 10,
  object: 1,
};
const MOST_SIGNALS = 20;

/** A held diagnosis shares nothing with the others, so it can neither widen one that repairs nor take its place. */
async function backlogOf({ store, config }: EngineServices, name: string, reach: Reach) {
  const now = await store.now();
  const every = await store.findIncidents({ clusters: [name], statuses: OPEN_STATUSES });
  async function backlog(held: boolean) {
    const open = every.filter((incident) => held || !isOnlyAsked(incident));
    const waiting = open
      .filter(
        (incident) =>
          awaitsDiagnosis(incident) && incident.held === held && reachOf(incident.target) === reach,
      )
      .map((incident) => ({ incident, at: nextWork(incident, now)?.at ?? now }))
      .reverse();
    const patrol = reach === "cluster" ? await patrolOf(store, name, held) : undefined;
    const patrolAt =
      (held ? patrol?.look?.at : patrol && patrolDueAt(config, patrol)) ?? Number.POSITIVE_INFINITY;
    const dueAt = Math.min(patrolAt, ...waiting.map(({ at }) => at));
    const due = waiting.filter(({ at }) => at <= now).map(({ incident }) => incident);
    return { now, open, due, patrol, dueAt, held };
  }
  const [free, held] = [await backlog(false), await backlog(true)];
  return free.dueAt <= Math.max(now, held.dueAt) ? free : held;
}

function batchOf(due: StoredIncident[], reach: Reach): StoredIncident[] {
  const named = due.filter(({ target }) => target.kind !== "cluster");
  const wide = due.filter(({ target }) => target.kind === "cluster");
  // One target may have an incident for each of its alerts.
  const keys = [...new Set(named.map(({ target }) => targetKey(target)))];
  const chosen = keys.slice(0, MOST_TARGETS[reach]);
  return [...named.filter(({ target }) => chosen.includes(targetKey(target))), ...wide];
}

/** Every alert name is heard once, then each incident's own, and then once for each node, before any is heard twice. */
function sampleSignals(
  signals: Question["signals"],
  ofEachIncident: Question["signals"],
): Question["signals"] {
  const ofEachName = new Map(signals.map((signal) => [signal.name, signal]));
  const ofEachNode = new Map(signals.map((signal) => [`${signal.name} ${signal.node}`, signal]));
  const needed = new Set([...ofEachName.values(), ...ofEachIncident]);
  const ordered = new Set([...needed, ...ofEachNode.values(), ...signals]);
  return [...ordered].slice(0, Math.max(MOST_SIGNALS, Math.min(needed.size, 5 * MOST_SIGNALS)));
}

/** A fault that an alert led to is looked for again when that alert ends. A workaround makes its fault look gone. */
function unresolvedIn(incidents: readonly StoredIncident[]): Question["unresolved"] {
  const nodes = new Map<string, string[]>();
  for (const incident of incidents) {
    const { verdict, playbook = "", about = [] } = leadFinding(incident) ?? {};
    const isLeft = incident.status === "mitigated" || incident.alert?.checkedBy.includes(playbook);
    if (verdict === "fault" && !isLeft) nodes.set(playbook, [...(nodes.get(playbook) ?? []), ...about]);
  }
  return nodes.size > 0 ? Object.fromEntries(nodes) : undefined;
}

async function questionFor(
  { store, config }: EngineServices,
  cluster: string,
  batch: StoredIncident[],
  { now, open, patrol }: { now: number; open: StoredIncident[]; patrol: Patrol | undefined },
): Promise<Question> {
  const heard: Signal[] = [];
  for (const { id } of batch) heard.push(...(await store.findSignals({ incidentId: id }, 100)));
  const active = heard.filter(({ status }) => status !== "resolved");
  const standing = await store.findIncidents({ clusters: [cluster], standing: true });
  const known = [...open.filter((incident) => !batch.includes(incident)), ...standing];
  const aboutOf = (incidents: StoredIncident[]) => incidents.flatMap((one) => leadFinding(one)?.about ?? []);
  const named = active.flatMap(({ target }) => (target?.kind === "node" ? target.name : []));
  // A rung's incident may have no signal of its own, as after a storm.
  const inherited = batch.flatMap(({ previousRung, scene }) => (previousRung && scene?.signals) || []);
  const hints = active.map(hintOf);
  const ofEachIncident = new Map(hints.map((hint, index) => [active[index]?.incidentId, hint]));
  return {
    cluster,
    now,
    failedRungs: await failedRungsIn(store, cluster),
    targets:
      batch.length > 0
        ? [...new Map(batch.map(({ target }) => [targetKey(target), target])).values()]
        : [clusterTarget(cluster)],
    thorough: batch.length > 0 || (patrol !== undefined && wantsProbes(config, patrol, now)),
    signals: sampleSignals(
      [...inherited, ...hints, ...(patrol?.look?.signals ?? [])],
      [...ofEachIncident.values()],
    ),
    requested: batch.flatMap(({ requested }) => requested || []),
    unresolved: unresolvedIn(known),
    leads: {
      hinted: [...aboutOf(batch), ...named, ...(patrol?.look?.nodes ?? [])],
      known: aboutOf(known),
    },
  };
}

async function abandon(services: EngineServices, work: Work, name: string, reach: Reach): Promise<void> {
  const open = await services.store.findIncidents({ clusters: [name], statuses: OPEN_STATUSES });
  const due = open.filter((incident) => awaitsDiagnosis(incident) && reachOf(incident.target) === reach);
  const summary = `kubemend knows no cluster named ${name}. Add it to the config's clusters.`;
  await transact(services, work, async (change) => {
    for (const { id } of due) {
      const incident = await change.tx.incident(id);
      if (incident) await change.save(incident, ...closing("escalated", summary));
    }
  });
}

async function diagnoseCluster(
  services: EngineServices,
  work: Work,
  cluster: Cluster,
  reach: Reach,
): Promise<number | null> {
  const backlog = await backlogOf(services, cluster.name, reach);
  if (backlog.dueAt > backlog.now) return Number.isFinite(backlog.dueAt) ? backlog.dueAt : null;

  const batch = batchOf(backlog.due, reach);
  const policy = policyOf(services.config, cluster);
  const question = await questionFor(services, cluster.name, batch, backlog);
  const stopTimer = services.metrics.diagnosis.startTimer({ cluster: cluster.name });
  const gatherer = gathererFor(services, work, cluster);
  const diagnosis = await diagnose(gatherer, services.plugins.playbooks, policy, question);
  stopTimer();
  const health = reach === "cluster" && (await healthOf(diagnosis, gatherer));

  // Pods go before the answer shows, unless a repair may be about to use them.
  const repairsNow =
    !backlog.held &&
    diagnosis.rootCauses.some(
      ({ finding, plan }) => plan && policy.playbook(finding.playbook).mode === "auto",
    );
  if (!repairsNow) await work.sessions.close();
  const isKept = batch.length > 0 || diagnosis.rootCauses.length > 0;
  const caseFile = isKept ? await packCaseFile(diagnosis) : diagnosis.caseFile;
  const unread = reach === "cluster" ? !diagnosis.listed : cluster.contact?.silentSince !== undefined;
  await transact(services, work, async (change) => {
    const { patrol, held } = backlog;
    if (patrol) await notePatrol(change, diagnosis.scene, patrol, held);
    const ids = new Set(batch.map(({ id }) => id));
    const triage = { services, change, policy, diagnosis, caseFile, reach, held, batch: ids };
    await merge(triage);
    await noteRests(triage);
    if (health) await noteVerdict(triage, health);
    if (unread && !held && diagnosis.findings.some(({ transient }) => transient))
      await noteOutage(triage, batch);
  });
  if (diagnosis.listed) await endOutage(services, work, cluster.name);

  const { dueAt } = await backlogOf(services, cluster.name, reach);
  return Number.isFinite(dueAt) ? dueAt : null;
}

/** One diagnosis for all that waits in a cluster: its incidents, and its patrol. */
export function diagnoseHandler(services: EngineServices): EngineJob {
  return {
    kind: DIAGNOSE,
    clusterOf: (id) => id.slice(id.indexOf("/") + 1),
    standing: async () =>
      services.config.patrol ? (await services.fleet.list()).map(({ name }) => diagnoseJob(name).id) : [],
    async run(id, work) {
      const [first, ...rest] = id.split("/");
      const [reach, name] = [Reach.parse(first), rest.join("/")];
      const cluster = await services.fleet.get(name);
      if (cluster) return diagnoseCluster(services, work, cluster, reach);
      await abandon(services, work, name, reach);
      return null;
    },
  };
}
