import { type Absent, absent } from "../../../../shared/domain/evidence.ts";
import {
  calicoNodeSet,
  clusterInformation,
  ipPools,
  usesEtcd,
} from "../../../../shared/domain/facts/calico.ts";
import { calicoCrds, timeOf, versionInImage } from "../../../../shared/domain/facts/install.ts";
import { isReady, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import {
  type DaemonSet,
  daemonSets,
  events,
  isPodReady,
  lastSeen,
  type Pod,
} from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, need, read, readList } from "../../../../shared/domain/inquiry.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { MINUTE } from "../../../../shared/domain/time.ts";
import { cniSets } from "../../cni/index.ts";
import { distributionOf } from "../../distributions/index.ts";
import { isReporting, lacksNetwork, nameOf } from "../nodes.ts";
import { type Agents, advancedAt, agentsOf, blockingContainer, failedCreate } from "../pods.ts";
import { filesOf, type HostFiles, lookAtNodes } from "./calico-files.ts";
import {
  crdPart,
  daemonSetPart,
  informationPart,
  isMissing,
  latestOf,
  needsPool,
  type Part,
  poolPart,
  supportingParts,
} from "./calico-parts.ts";
import {
  hasStartedOn,
  isShortOfPods,
  restartWouldHelp,
  type UnstartedAgent,
  unstartedAgents,
} from "./unstarted-agents.ts";

/** An install that was begun, and whose end is not in sight. */
export interface Unfinished {
  is: "unfinished";
  nodes: Node[];
  set?: DaemonSet;
  agents?: Agents;
  version?: string;
  parts: Part[];
  /** The missing parts that only an installer makes. */
  unmet: Part[];
  /** When the last of those that are there was made. */
  needsChangedAt: number;
  /** ClusterInformation has a version. */
  everStarted: boolean;
  hasInformation: boolean;
  unstarted: UnstartedAgent[];
  advancedAt: number;
}

export type CalicoInstall =
  /** `hosts` are those that were asked for files. */
  | { is: "absent"; hosts: HostFiles[] }
  | { is: "leftovers"; other?: string }
  | { is: "etcd"; well: boolean }
  | { is: "locked" }
  /** calico-node has run, and no DaemonSet runs it. */
  | { is: "outside"; version: string }
  /** A part may still be missing here, if nothing suffers for it. */
  | { is: "complete"; set: DaemonSet; version?: string; parts: Part[] }
  | Unfinished;

const known = <T>(value: T | Absent): T | undefined => (value === absent ? undefined : value);

function* podsWaitForCalico(now: number): Inquiry<boolean> {
  const failures = yield* readList(events({ fieldSelector: "reason=FailedCreatePodSandBox" }));
  return failures.some((event) => now - lastSeen(event) < 10 * MINUTE && /calico/i.test(event.message));
}

/** A dead node's pod is unavailable too, and that is not Calico's doing. */
function runsEverywhere({ status }: DaemonSet, list: Node[]): boolean {
  const excused = list.filter((node) => !isReporting(node)).length;
  const enough =
    status.numberAvailable > 0 && status.numberAvailable + excused >= status.desiredNumberScheduled;
  return enough && !list.some(lacksNetwork);
}

function podsFailToRun(set: DaemonSet, { pods }: Agents): boolean {
  const isDown = (pod: Pod) => !isPodReady(pod) && !blockingContainer(pod)?.state.running;
  return isShortOfPods(set) || [...pods.values()].some(isDown);
}

/** A pod that works has the rights and the kinds that it needs, in whatever form they were given. */
function excuseIfEvidentlyThere(part: Part): Part {
  if (!isMissing(part) || !["RBAC", "CRDs"].includes(part.name)) return part;
  return {
    ...part,
    state: "unknown",
    note: `${part.note ?? "not found"}, yet calico-node works on some nodes`,
  };
}

/** Whether the DaemonSet's controller last tried to create a pod before it could succeed. */
export function awaitsController({ set, agents, unstarted, needsChangedAt }: Unfinished): boolean {
  if (!set || !agents || !isShortOfPods(set) || unstarted.every(({ pod }) => pod)) return false;
  const refusal = failedCreate(agents);
  return !refusal || lastSeen(refusal) <= needsChangedAt;
}

/** The pods to replace, once nothing that they need is missing. */
export function stuckAgents({ unstarted, everStarted }: Unfinished, needsMetAt: number): UnstartedAgent[] {
  const stuck = unstarted.filter(({ pod }) => pod && restartWouldHelp(pod, needsMetAt, everStarted));
  const neverUp = stuck.filter(({ node }) => !hasStartedOn(node));
  // Where every node has been up and only ClusterInformation is gone, one start-up writes it again.
  return neverUp.length > 0 ? neverUp : stuck.slice(0, 1);
}

/** False when every part is there, and calico-node fails on some nodes for a reason of its own. */
export function isInstallAtFault(install: Unfinished): boolean {
  const { unmet, everStarted, needsChangedAt } = install;
  return (
    unmet.length > 0 ||
    !everStarted ||
    stuckAgents(install, needsChangedAt).length > 0 ||
    awaitsController(install)
  );
}

/** How far Calico's install has got. A healthy cluster costs no request beyond those that all playbooks share. */
export function* calicoInstallState({
  now,
  thorough,
}: {
  now: number;
  thorough: boolean;
}): Inquiry<CalicoInstall> {
  const [list, sets] = yield* all([need(nodes()), readList(daemonSets())]);
  const set = calicoNodeSet(sets);
  if (set && usesEtcd(set)) return { is: "etcd", well: runsEverywhere(set, list) };

  const [pools, stored] = yield* all([read(ipPools()), read(clusterInformation())]);
  const information = known(stored);
  if (set && information?.spec.datastoreReady === false) return { is: "locked" };

  if (!set) {
    const other = cniSets(sets)[0]?.metadata.name;
    const hasTraces = pools !== absent || information !== undefined;
    const waits = list.some(lacksNetwork) || (hasTraces && !other && (yield* podsWaitForCalico(now)));
    if (other || !waits) return hasTraces ? { is: "leftovers", other } : { is: "absent", hosts: [] };
  }

  const started = information?.spec.calicoVersion;
  if (!set && started && list.some(isReady)) return { is: "outside", version: started };

  const image = set?.spec.template.spec.containers.find(({ name }) => name === "calico-node")?.image;
  const version = versionInImage(image ?? "") ?? (started || undefined);
  const poolParts = needsPool(set) ? [poolPart(known(pools) ?? [])] : [];
  // The CNI plugin refuses to work without ClusterInformation, so its absence is a symptom by itself.
  if (set && information && runsEverywhere(set, list) && (started || list.some(hasStartedOn))) {
    const parts = [...poolParts, daemonSetPart(set), informationPart(information)];
    if (!parts.some(isMissing) || !(yield* podsWaitForCalico(now)))
      return { is: "complete", set, version, parts };
  }

  const crds = known(yield* read(calicoCrds()));
  if (!set && !crds) {
    // Only a host shows an installer that got no further than its tools. A distribution with a bundled CNI leaves none.
    const hosts = thorough || !distributionOf(list).bundledCni ? yield* lookAtNodes(list, filesOf()) : [];
    if (hosts.every(({ found }) => found.length === 0)) return { is: "absent", hosts };
  }

  const found = [crdPart(crds), ...poolParts, ...(yield* supportingParts(set)), daemonSetPart(set)];
  const needs = started && set?.status.numberAvailable ? found.map(excuseIfEvidentlyThere) : found;
  const parts = [...needs, informationPart(information)];
  const agents = set && (yield* agentsOf(set));
  const unstarted = set && agents ? unstartedAgents(list, set, agents, Boolean(started)) : [];
  if (set && agents && started && unstarted.length === 0) {
    const hurts = needs.some(isMissing) && (podsFailToRun(set, agents) || (yield* podsWaitForCalico(now)));
    if (!hurts) return { is: "complete", set, version, parts };
  }

  const progress = unstarted.map(({ node, pod }) =>
    pod ? advancedAt(pod, agents?.events ?? [], now) : timeOf(node.metadata.creationTimestamp),
  );
  return {
    is: "unfinished",
    nodes: list,
    set,
    agents,
    version,
    parts,
    unmet: needs.filter(isMissing),
    needsChangedAt: latestOf(needs),
    everStarted: Boolean(started),
    hasInformation: information !== undefined,
    unstarted,
    advancedAt: Math.max(latestOf(parts), ...progress),
  };
}

/** What the install still lacks, as a clause. */
export function describeLack({ unmet, unstarted, everStarted }: Unfinished): string {
  if (unmet.length > 0) return `it lacks ${listOf(unmet.map(({ name }) => name))}`;
  if (!everStarted)
    return "calico-node has never got through its start-up, so ClusterInformation has no version";
  return `calico-node has not started on ${listOf(unstarted.map(({ node }) => nameOf(node)))}`;
}
