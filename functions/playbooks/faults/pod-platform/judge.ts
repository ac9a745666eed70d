import { isReady, nodes } from "../../../../shared/domain/facts/nodes.ts";
import {
  daemonSets,
  events,
  isPodReady,
  lastSeen,
  type Pod,
  pods,
  podsOn,
} from "../../../../shared/domain/facts/workloads.ts";
import type { PartError } from "../../../../shared/domain/finding.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import { count, plainLine, sentence } from "../../../../shared/domain/text.ts";
import { MINUTE } from "../../../../shared/domain/time.ts";
import { isSystemNamespace, type Workload } from "../../../../shared/domain/workload.ts";
import { cniSets } from "../../cni/index.ts";
import { isPrecise } from "../../lib/errors/conclusion.ts";
import { errorIn } from "../../lib/errors/read-error.ts";
import { serverPods } from "../../lib/network/dns-pods.ts";
import { nodeHealth } from "../../lib/node/health.ts";
import { blockingContainer, containersOf } from "../../lib/pods.ts";
import { CORDON, nodesMissed } from "./placement.ts";

// Whether a workload's trouble is the platform's. It reads the API alone, and never a workload's log.

/** `why` is a clause. */
export interface Blame {
  follows: "node" | "network" | "dns" | "volume" | "cluster";
  node?: string;
  why: string;
  error?: PartError;
  /** In place of the usual one for what it follows. */
  cure?: string;
}

export interface Judgement {
  /** The pod that it is about, if there is one. */
  pod?: Pod;
  /** That pod's state and exit code, as a clause. */
  state: string;
  failing: boolean;
  blame?: Blame;
}

const DEFAULT_SCHEDULER = "default-scheduler";
const MOST_PODS = 5;
const RECENT_MS = 15 * MINUTE;

const controllerOf = ({ metadata }: Pod) => metadata.ownerReferences.find(({ controller }) => controller);
const familyOf = (pod: Pod) => controllerOf(pod)?.uid ?? pod.metadata.uid;
const isFailing = (pod: Pod) => !isPodReady(pod) && pod.status.phase !== "Succeeded";
/** Neither on its way out, nor left over from an earlier run. */
const isStuck = (pod: Pod) =>
  isFailing(pod) && !pod.metadata.deletionTimestamp && pod.status.phase !== "Failed";

function isOf(pod: Pod, { kind, name }: Workload): boolean {
  if (kind === "Pod") return pod.metadata.name === name;
  const owner = controllerOf(pod);
  if (kind !== "Deployment") return owner?.kind === kind && owner.name === name;
  return owner?.kind === "ReplicaSet" && owner.name === `${name}-${pod.metadata.labels["pod-template-hash"]}`;
}

function stateOf(pod: Pod): string {
  const { metadata, status } = pod;
  const container = blockingContainer(pod) ?? containersOf(pod).find(({ restartCount }) => restartCount > 0);
  const ended = container?.state.terminated ?? container?.lastState.terminated;
  const unplaced = status.conditions.find((one) => one.type === "PodScheduled" && one.status === "False");
  const reason = status.reason ?? container?.state.waiting?.reason ?? unplaced?.reason;
  const phase = isPodReady(pod)
    ? "ready"
    : status.phase === "Running"
      ? "not ready"
      : (status.phase ?? "Pending");
  const exit =
    container && ended
      ? `, and its container ${container.name} last exited with ${ended.exitCode}${ended.reason ? ` (${ended.reason})` : ""} after ${count(container.restartCount, "restart")}`
      : "";
  return plainLine(
    `Pod ${metadata.namespace}/${metadata.name} is ${phase}${reason ? ` (${reason})` : ""}${exit}`,
    600,
  );
}

function* whyUnplaced(pod: Pod, namespaced: Pod[], now: number): Inquiry<Blame | undefined> {
  const { metadata, spec, status } = pod;
  const said = status.conditions.find(({ type }) => type === "PodScheduled");
  if (!said) {
    const waited = now - Date.parse(metadata.creationTimestamp ?? "") > MINUTE;
    const { schedulerName: own = DEFAULT_SCHEDULER } = spec;
    if (!waited) return undefined;
    if (own === DEFAULT_SCHEDULER) return { follows: "cluster", why: "no scheduler has looked at it" };
    const cure = "Check the spelling of the pod's schedulerName, and that a scheduler of that name runs.";
    return { follows: "cluster", why: `no scheduler named ${plainLine(own, 80)} has looked at it`, cure };
  }
  const message = said.message ?? "";
  const why = `the scheduler says: ${plainLine(message, 300)}`;
  if (
    /unbound immediate PersistentVolumeClaims|volume node affinity conflict|exceed max volume count/.test(
      message,
    )
  )
    return { follows: "volume", why };
  if (!/taint|unschedulable/.test(message)) return undefined;
  // Newer schedulers do not say which taint.
  const [first, ...more] = nodesMissed(pod, yield* readList(nodes()), namespaced);
  return (
    first && {
      follows: "node",
      node: more.length === 0 ? first.name : undefined,
      why: `${first.name} suits it but for its taint ${first.taint}, and ${why}`,
      cure:
        first.taint === CORDON
          ? `If the work on ${first.name} is over, run: kubectl uncordon ${first.name}`
          : `Mend ${first.name}, or add a node that the pod may use. To look for what is wrong there, run: kubemend diagnose --node ${first.name}`,
    }
  );
}

/** A kubelet that turns a pod away, as it does with running ones when it restarts under pressure, sets no condition. */
function whyPushedOut({ status: { conditions, message = "" } }: Pod): string | undefined {
  const disruption = conditions.find(
    ({ type, reason = "" }) =>
      type === "DisruptionTarget" && /^(TerminationByKubelet|DeletionBy(TaintManager|PodGC))$/.test(reason),
  );
  if (disruption) return disruption.message ?? "";
  return message.includes("The node had condition") ? message : undefined;
}

/** What the kubelet says of the platform, in the order in which a pod meets it. */
const COMPLAINTS: { follows: Blame["follows"]; reason: RegExp; words?: RegExp; unless?: RegExp }[] = [
  {
    follows: "volume",
    reason: /^Failed(AttachVolume|Mount|MapVolume)$/,
    unless:
      /(configmap|secret|persistentvolumeclaims?) "[^"]*" not found|non-existent (config|secret) key|hostPath type check|^Unable to attach or mount/i,
  },
  { follows: "network", reason: /^(FailedCreatePodSandBox|NetworkNotReady)$/, words: /network|cni/i },
  { follows: "node", reason: /^FailedCreatePod(SandBox|Container)$/ },
  // "no such host" is what a misspelt registry gives.
  {
    follows: "dns",
    reason: /^Failed$/,
    words: /lookup \S+.*(server misbehaving|i\/o timeout|connection refused|try again|temporary failure)/i,
  },
  {
    follows: "network",
    reason: /^Failed$/,
    words: /dial tcp \S+ (i\/o timeout|connect: (no route|network is unreachable))/,
  },
  {
    follows: "node",
    reason: /^Failed$/,
    words: /no space left on device|read-only file system|too many open files/,
    unless: /mounting/,
  },
];

function* complaintAbout(pod: Pod, now: number): Inquiry<Blame | undefined> {
  const { namespace, uid } = pod.metadata;
  // The kubelet's events can come before its first status.
  const unreported = containersOf(pod).length === 0;
  const waiting = unreported ? "ContainerCreating" : (blockingContainer(pod)?.state.waiting?.reason ?? "");
  const beforeSandbox = !pod.status.podIP || pod.spec.hostNetwork;
  if (!waiting || waiting === "CrashLoopBackOff") return undefined;
  const said = (yield* readList(events({ namespace, fieldSelector: `involvedObject.uid=${uid}` }))).filter(
    (event) => now - lastSeen(event) < RECENT_MS,
  );
  const creating = beforeSandbox && /^(ContainerCreating|PodInitializing)$/.test(waiting);
  for (const { follows, reason, words, unless } of COMPLAINTS) {
    // Once a pod is further on, what held it up earlier is history.
    const event = said.find(
      (one) =>
        (one.reason === "Failed") !== Boolean(creating) &&
        reason.test(one.reason) &&
        (words?.test(one.message) ?? true) &&
        !unless?.test(one.message),
    );
    if (!event) continue;
    const error = errorIn("kubelet", event.message);
    return isPrecise(error)
      ? { follows, why: "its kubelet cannot start it", error }
      : { follows, why: `its kubelet says: ${plainLine(event.message, 300)}` };
  }
  return undefined;
}

/** For a pod that runs, and fails. */
function* surroundingsOf(pod: Pod, node: string, namespaced: Pod[]): Inquiry<Blame | undefined> {
  const dns = yield* serverPods();
  if (dns.length > 0 && !dns.some(isPodReady))
    return { follows: "dns", why: "no pod of the cluster's DNS is ready" };

  const neighbours = yield* readList(podsOn(node));
  const sets = yield* readList(daemonSets());
  const agents = [...cniSets(sets), ...sets.filter(({ metadata }) => metadata.name === "kube-proxy")];
  const agent = neighbours.find(
    (one) => isStuck(one) && agents.some(({ metadata }) => metadata.uid === familyOf(one)),
  );
  const siblings = namespaced.filter((one) => familyOf(one) === familyOf(pod));
  const here = siblings.filter(({ spec }) => spec.nodeName === node);
  const away = siblings.filter(({ spec }) => spec.nodeName && spec.nodeName !== node);
  // What fails on sound nodes too does not follow this one.
  if (away.some(isStuck) && !agent) return undefined;
  if (agent && !pod.spec.hostNetwork)
    return { follows: "network", node, why: `${agent.metadata.name} is not ready on its node, ${node}` };
  if (here.some(isPodReady) || !away.some(isPodReady)) return undefined;

  const others = new Set(neighbours.filter(isStuck).map(familyOf)).size - 1;
  if (here.filter(isStuck).length < 2 && others < 2) return undefined;
  const company = others > 0 ? `, where ${count(others, "other workload")} fail too` : "";
  return {
    follows: "node",
    node,
    why: `its replicas are ready on other nodes, and none is on ${node}${company}`,
  };
}

function* blameFor(pod: Pod, namespaced: Pod[], now: number): Inquiry<Blame | undefined> {
  const { nodeName: node } = pod.spec;
  if (!node) return yield* whyUnplaced(pod, namespaced, now);
  const health = (yield* nodeHealth()).find(({ name }) => name === node);
  // A pod that has ended did so for a reason of its own time.
  if (pod.status.phase === "Failed") {
    const said = whyPushedOut(pod);
    return said === undefined
      ? undefined
      : { follows: "node", node, why: `${node} ended it: ${plainLine(said, 300)}` };
  }
  if (health?.silence && pod.metadata.deletionTimestamp)
    return {
      follows: "node",
      node,
      why: `it stays Terminating, because its node, ${node}, does not report that it has ended`,
      cure: `Bring ${node} back. If you are sure that it is off, give it the taint node.kubernetes.io/out-of-service:NoExecute, or delete its Node.`,
    };
  if (!health)
    return {
      follows: "node",
      node,
      why: `its node, ${node}, is not in the cluster`,
      cure: "Create the pod anew. If its manifest sets nodeName, correct that first.",
    };
  if (health.silence || !isReady(health.node))
    return { follows: "node", node, why: `its node, ${node}, is not Ready` };

  const complaint = yield* complaintAbout(pod, now);
  if (complaint) return { ...complaint, node };
  const container = blockingContainer(pod);
  const ended = container?.state.terminated ?? container?.lastState.terminated;
  const hasRun = container?.state.running || ended;
  const own = !hasRun || /^(OOMKilled|StartError)$/.test(ended?.reason ?? "");
  return own ? undefined : yield* surroundingsOf(pod, node, namespaced);
}

export function* judgeWorkload(workload: Workload, now: number): Inquiry<Judgement> {
  const { kind, namespace, name } = workload;
  const namespaced = yield* readList(pods({ namespace }));
  const own = namespaced.filter((pod) => isOf(pod, workload));
  // A pod stays ready in the API for a while after its kubelet has gone quiet.
  const silent = (yield* nodeHealth()).filter(({ silence }) => silence).map((health) => health.name);
  const stranded = (pod: Pod) => pod.status.phase === "Running" && silent.includes(pod.spec.nodeName ?? "");
  const failing = own
    .filter((pod) => isFailing(pod) || stranded(pod))
    .sort((a, b) => Number(isStuck(b)) - Number(isStuck(a)));
  for (const pod of failing.slice(0, MOST_PODS)) {
    const blame: Blame | undefined =
      (yield* blameFor(pod, namespaced, now)) ??
      (isSystemNamespace(namespace)
        ? { follows: "cluster", why: "it is one of the cluster's own parts" }
        : undefined);
    if (blame) return { pod, state: stateOf(pod), failing: true, blame };
  }
  const pod = failing[0] ?? own[0];
  const none = `${kind} ${namespace}/${name} ${kind === "Pod" ? "does not exist" : "has no pods"}`;
  return { pod, state: pod ? stateOf(pod) : none, failing: failing.length > 0 };
}

/** Why it is none of kubemend's business, in sentences. */
export function acquittal({ pod, state, failing }: Judgement): string {
  if (!failing) return state;
  const said =
    pod?.status.message ?? pod?.status.conditions.find(({ type }) => type === "PodScheduled")?.message;
  const quoted = said ? ` Kubernetes says: ${sentence(plainLine(said, 300))}` : "";
  return `${state}.${quoted} Its failures follow no node, and neither the network, DNS nor a volume`;
}
