import { absent, again, type Fact, type FailedEvidence } from "../../../../shared/domain/evidence.ts";
import {
  type ApiHealth,
  apiHealth,
  controlPlaneNodes,
  type Part,
  type Server,
} from "../../../../shared/domain/facts/control-plane.ts";
import { type Heartbeat, heartbeats, NODE_LEASES } from "../../../../shared/domain/facts/leases.ts";
import { addressOf, isTalos, type Node, nodeRef, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { type Pod, pods } from "../../../../shared/domain/facts/workloads.ts";
import { type NoFault, notApplicable, skipped } from "../../../../shared/domain/finding.ts";
import { all, attempt, type Inquiry, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, unsureFor } from "../../../../shared/domain/playbook.ts";
import type { Subject } from "../../../../shared/domain/target.ts";
import { SECOND } from "../../../../shared/domain/time.ts";
import { cannotLook } from "../gaps.ts";
import { nodeHealth } from "../node/health.ts";

export const NAMESPACE = "kube-system";

/** Leaders renew their Leases every 2 s, and kubelets and API servers every 10 s. */
const NO_WRITE_MS = 14 * SECOND;
/** Long enough for an election, or for one request's bad luck to pass. */
export const SECOND_LOOK_MS = 3 * SECOND;

export interface Host {
  name: string;
  server: Server;
  address?: string;
  /** There is none for a host that is no node, as an external etcd's. */
  node?: Node;
  /** Its kubelet does not report, so what the API says of its pods is old. */
  silent?: boolean;
}

/** What is read of the control plane in every diagnosis. */
export interface Plane {
  /** `--host`: no API is asked, and all that the host runs is looked at. */
  bare: boolean;
  health?: ApiHealth;
  /** The Nodes cannot be listed, and not for want of a right. The hosts are then reached by SSH. */
  apiDown: boolean;
  /** It answers reads, and no Lease at all is being renewed. */
  writesStopped: boolean;
  /** Whichever way, the cluster cannot be worked with, so the cause accounts for all else. */
  outage: boolean;
  hosts: Host[];
  /** Those in kube-system. Undefined if they cannot be read. */
  leases?: Heartbeat[];
  pods?: Pod[];
}

/** The value, if the fact is there and can be read. */
export function* ifKnown<T>(fact: Fact<T>): Inquiry<T | undefined> {
  const value = yield* orElse(read(fact), () => absent);
  return value === absent ? undefined : (value as T);
}

export const hostAt = (address: string): Host => ({
  name: address,
  address,
  server: { node: address, address },
});

export const leaderLease = (leases: Heartbeat[] | undefined, part: Part) =>
  leases?.find(({ name }) => name === part);

function* noWrites(reading: <T>(fact: Fact<T>) => Fact<T>): Inquiry<boolean> {
  const [own = [], kubelets = []] = yield* all(
    [NAMESPACE, NODE_LEASES].map((namespace) => ifKnown(reading(heartbeats({ namespace })))),
  );
  // Without a Lease of the API server's own, the holders of all others may have stopped.
  const witnessed =
    own.some(({ apiServerOn }) => apiServerOn) ||
    (kubelets.length > 1 && leaderLease(own, "kube-scheduler") !== undefined);
  return (
    witnessed && [...own, ...kubelets].every(({ silentMs }) => silentMs === null || silentMs > NO_WRITE_MS)
  );
}

const staticPods = () => pods({ namespace: NAMESPACE, labelSelector: "tier=control-plane" });

export function* surveyPlane({ targets }: DiagnosisInput): Inquiry<Plane> {
  const given = targets.flatMap(({ address }) => address ?? []);
  if (given.length > 0)
    return { bare: true, apiDown: false, writesStopped: false, outage: false, hosts: given.map(hostAt) };

  const [health, listed, known, leases, mirrors, states, quiet] = yield* all([
    ifKnown(apiHealth()),
    attempt(nodes()),
    orElse(readList(controlPlaneNodes()), () => []),
    ifKnown(heartbeats({ namespace: NAMESPACE })),
    ifKnown(staticPods()),
    orElse(nodeHealth(), () => []),
    noWrites((fact) => fact),
  ]);
  const apiDown =
    listed.state === "failed" && ["unreachable", "failing", "rejected"].includes(health?.state ?? "");
  const writesStopped = quiet && (yield* noWrites((fact) => again(fact, SECOND_LOOK_MS)));
  const hosts = known.map((node): Host => {
    const [{ name }, address] = [node.metadata, addressOf(node)];
    const silent = states.some((state) => state.name === name && state.silence);
    const bySsh = apiDown && !isTalos(node);
    return {
      name,
      node,
      address,
      silent,
      server: { node: name, ...(bySsh && { address: address ?? name }) },
    };
  });
  const outage = apiDown || writesStopped || health?.state === "failing";
  return { bare: false, health, apiDown, writesStopped, outage, hosts, leases, pods: mirrors };
}

export const podOf = ({ pods: mirrors }: Plane, part: Part, { name }: Host) =>
  mirrors?.find(({ metadata, spec }) => metadata.labels.component === part && spec.nodeName === name);

export const subjectOf = ({ node, name }: Host): Subject => (node ? nodeRef(node) : { kind: "Host", name });

export const wholeCluster = ({ cluster }: DiagnosisInput): Subject => ({ kind: "Cluster", name: cluster });

/** During an outage a host's fault is the whole cluster's, and so explains what the other checks cannot read. */
export const scopeOf = ({ outage }: Plane, hosts: Host[]) =>
  outage ? { blinds: true } : { about: hosts.map(({ name }) => name) };

type Signal = DiagnosisInput["signals"][number];

export type Reason = "asked" | "symptom" | "unresolved";

/** The alerts that a check answers. `job` also takes a TargetDown about that job. */
export function answering(name: string, alerts: string[], job?: RegExp) {
  const looksAt = (signal: Signal) =>
    alerts.includes(signal.name) ||
    (signal.name === "TargetDown" && job?.test(signal.labels.job ?? "") === true);
  /** An alert or a person calls for this check. */
  const isAsked = ({ signals, requested }: DiagnosisInput) =>
    requested.includes(name) || signals.some(looksAt);
  function reasonToLook(input: DiagnosisInput, hasSymptom: boolean): Reason | undefined {
    if (isAsked(input)) return "asked";
    if (hasSymptom) return "symptom";
    return input.unresolved?.[name] ? "unresolved" : undefined;
  }
  return { spec: { name, alerts, looksAt }, isAsked, reasonToLook };
}

/** For a check that could not look. That is a doubt only if someone asked for this very check. */
export const blind = (lack: FailedEvidence, asked: boolean): NoFault =>
  asked ? unsureFor(lack) : cannotLook(lack.reason, lack.remedy);

/** That one host lacks a part rules nothing out, so it does not count as having examined that host. */
export const noSuchPart = ({ bare }: Plane, summary: string): NoFault =>
  (bare ? skipped : notApplicable)(summary);

export const NO_HOSTS: FailedEvidence = {
  state: "failed",
  reason: "No host of the control plane is known",
  remedy: "Set nodeAccess.ssh, and run: kubemend diagnose --host ADDRESS",
};

/** What fires when the API server cannot do its work, whatever the reason. */
export const OUTAGE_ALERTS = [
  ...["KubeAPIDown", "KubeAPIInstanceUnreachable", "KubeAPIErrorBudgetBurn", "KubeAPITerminatedRequests"],
  ...["KubeClientErrors", "KubeSchedulerDown", "KubeControllerManagerDown"],
  ...["etcdHighNumberOfFailedGRPCRequests", "etcdHighNumberOfFailedProposals"],
];
