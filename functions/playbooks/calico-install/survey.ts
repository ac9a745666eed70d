import { type Absent, absent } from "../../../shared/domain/evidence.ts";
import { calicoNodeSet, clusterInformation, ipPools, usesEtcd } from "../../../shared/domain/facts/calico.ts";
import { calicoCrds, timeOf, versionInImage } from "../../../shared/domain/facts/install.ts";
import { isReady, type Node, nodes } from "../../../shared/domain/facts/nodes.ts";
import {
  type DaemonSet,
  daemonSets,
  events,
  isPodReady,
  lastSeen,
  type Pod,
} from "../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, need, read, readList } from "../../../shared/domain/inquiry.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import {
  type Agents,
  advancedAt,
  agentsOf,
  blockingContainer,
  cniSets,
  failedCreate,
} from "../cni/agents.ts";
import { chosenCni } from "../cni/choice.ts";
import { isReporting, lacksNetwork } from "../cni/nodes.ts";
import { filesOf, type HostLook, lookAtNodes } from "./files.ts";
import { hasStartedOn, isShortOfPods, type Laggard, laggardsAmong, restartWouldHelp } from "./laggards.ts";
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
} from "./parts.ts";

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
  laggards: Laggard[];
  advancedAt: number;
}

export type Survey =
  /** `hosts` are those that were asked for files. */
  | { is: "absent"; hosts: HostLook[] }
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
export function awaitsController({ set, agents, laggards, needsChangedAt }: Unfinished): boolean {
  if (!set || !agents || !isShortOfPods(set) || laggards.every(({ pod }) => pod)) return false;
  const refusal = failedCreate(agents);
  return !refusal || lastSeen(refusal) <= needsChangedAt;
}

/** The pods to replace, once nothing that they need is missing. */
export function stuckLaggards({ laggards, everStarted }: Unfinished, needsMetAt: number): Laggard[] {
  const stuck = laggards.filter(({ pod }) => pod && restartWouldHelp(pod, needsMetAt, everStarted));
  const neverUp = stuck.filter(({ node }) => !hasStartedOn(node));
  // Where every node has been up and only ClusterInformation is gone, one start-up writes it again.
  return neverUp.length > 0 ? neverUp : stuck.slice(0, 1);
}

/** False when every part is there, and calico-node fails on some nodes for a reason of its own. */
export function isInstallAtFault(survey: Unfinished): boolean {
  const { unmet, everStarted, needsChangedAt } = survey;
  return (
    unmet.length > 0 ||
    !everStarted ||
    stuckLaggards(survey, needsChangedAt).length > 0 ||
    awaitsController(survey)
  );
}

/** How far Calico's install has got. A healthy cluster costs no request beyond those that all playbooks share. */
export function* surveyInstall({ now, thorough }: { now: number; thorough: boolean }): Inquiry<Survey> {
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
    // Only a host shows an installer that got no further than its tools. RKE2 and k3s leave none.
    const hosts = thorough || chosenCni(list).is === "unrecorded" ? yield* lookAtNodes(list, filesOf()) : [];
    if (hosts.every(({ found }) => found.length === 0)) return { is: "absent", hosts };
  }

  const found = [crdPart(crds), ...poolParts, ...(yield* supportingParts(set)), daemonSetPart(set)];
  const needs = started && set?.status.numberAvailable ? found.map(excuseIfEvidentlyThere) : found;
  const parts = [...needs, informationPart(information)];
  const agents = set && (yield* agentsOf(set));
  const laggards = set && agents ? laggardsAmong(list, set, agents, Boolean(started)) : [];
  if (set && agents && started && laggards.length === 0) {
    const hurts = needs.some(isMissing) && (podsFailToRun(set, agents) || (yield* podsWaitForCalico(now)));
    if (!hurts) return { is: "complete", set, version, parts };
  }

  const progress = laggards.map(({ node, pod }) =>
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
    laggards,
    advancedAt: Math.max(latestOf(parts), ...progress),
  };
}
