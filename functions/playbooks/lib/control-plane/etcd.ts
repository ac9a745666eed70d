import { absent, again, type Evidence, type FailedEvidence } from "../../../../shared/domain/evidence.ts";
import { serverState } from "../../../../shared/domain/facts/control-plane.ts";
import { type EtcdMember, etcdMember, type RunningMember } from "../../../../shared/domain/facts/etcd.ts";
import { healthy, type NoFault } from "../../../../shared/domain/finding.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { SECOND } from "../../../../shared/domain/time.ts";
import { isStarting, podIsUnwell, START_MS } from "./parts.ts";
import {
  blind,
  type Host,
  hostAt,
  ifKnown,
  NO_HOSTS,
  noSuchPart,
  type Plane,
  type Reason,
  SECOND_LOOK_MS,
} from "./survey.ts";

export interface Member {
  host: Host;
  /** Where it could not be asked, its peers' connections decide. */
  state: "up" | "leaderless" | "down" | "unknown";
  reading?: RunningMember;
  /** What shows that it is down. */
  said?: string;
  lack?: FailedEvidence;
}

/** An API server renews a Lease of its own every 10 s. */
const API_SILENCE_MS = 40 * SECOND;

/** The names by which an API server's Lease may give its host. */
const leaseNamesOf = ({ name, node }: Host) => [name, node?.metadata.labels["kubernetes.io/hostname"]];

/** For how long that host's API server has not renewed its Lease, if that is too long. */
export function apiSilenceMs({ leases = [] }: Plane, host: Host): number | undefined {
  const names = leaseNamesOf(host);
  const own = leases.filter(({ apiServerOn }) => apiServerOn && names.includes(apiServerOn));
  const silentMs = Math.min(...own.map((lease) => lease.silentMs ?? 0));
  return own.length > 0 && silentMs > API_SILENCE_MS ? silentMs : undefined;
}

export const etcdPods = ({ pods = [] }: Plane) =>
  pods.filter(({ metadata }) => metadata.labels.component === "etcd");

/** Deleting a Node takes its pods from the API, and leaves its member in etcd. */
export function mayHaveLostNode(plane: Plane): boolean {
  const { leases = [], hosts } = plane;
  const members = etcdPods(plane).length;
  const names = hosts.flatMap(leaseNamesOf);
  const orphaned = leases.some(
    ({ apiServerOn, silentMs }) =>
      apiServerOn && !names.includes(apiServerOn) && (silentMs ?? 0) > API_SILENCE_MS,
  );
  return members > 0 && (members % 2 === 0 || orphaned);
}

export const etcdIsSuspect = (plane: Plane): boolean =>
  plane.bare ||
  plane.outage ||
  plane.hosts.some((host) => podIsUnwell(plane, "etcd", host) || apiSilenceMs(plane, host));

type Asked = { host: Host; evidence: Evidence<EtcdMember> };

const runningIn = ({ evidence }: Asked) =>
  evidence.state === "present" && evidence.value.up ? evidence.value : undefined;

function* look(plane: Plane, delayMs?: number): Inquiry<Member[]> {
  function* ask(host: Host): Inquiry<Asked> {
    const fact = etcdMember(host.server);
    return { host, evidence: yield* attempt(delayMs ? again(fact, delayMs) : fact) };
  }
  let asked = yield* all(plane.hosts.map(ask));
  const [first] = asked;
  if (first && asked.every(({ evidence }) => evidence.state === "absent")) {
    const external = (yield* ifKnown(serverState(first.host.server)))?.etcdHosts ?? [];
    asked = yield* all(external.map(hostAt).map(ask));
  }
  const listed = asked
    .flatMap((one) => runningIn(one) ?? [])
    .toSorted((a, b) => +b.hasLeader - +a.hasLeader)[0]?.members;
  const entries = listed
    ? yield* all(
        listed.map(function* ({ id, name, host: address }) {
          const known =
            asked.find((one) => runningIn(one)?.id === id) ??
            asked.find((one) => !runningIn(one) && (one.host.address === address || one.host.name === name));
          return { id, ...(known ?? (yield* ask(hostAt(address)))) };
        }),
      )
    : asked.filter(({ evidence }) => evidence.state !== "absent").map((one) => ({ ...one, id: undefined }));

  const witnesses = entries.flatMap((one) => runningIn(one) ?? []);
  entries.sort((a, b) => a.host.name.localeCompare(b.host.name, "en", { numeric: true }));
  return entries.map(({ host, evidence, id }): Member => {
    const value = evidence.state === "present" ? evidence.value : absent;
    if (value !== absent && value.up && (!id || value.id === id))
      return { host, state: value.hasLeader ? "up" : "leaderless", reading: value };
    const lack = evidence.state === "failed" ? evidence : undefined;
    // A member that hangs keeps its connections open for a while.
    const hangs = value !== absent && !value.up && value.hangs;
    const connected =
      !hangs && id !== undefined && witnesses.some(({ peers, hasLeader }) => hasLeader && peers.includes(id));
    if (connected) return { host, state: "up", lack };
    if (value !== absent && !value.up)
      return { host, state: "down", said: `It does not answer on its own host: ${value.said}` };
    if (!id || witnesses.some(({ peers }) => peers.includes(id))) return { host, state: "unknown", lack };
    return { host, state: "down", said: "No other member has a connection to it.", lack };
  });
}

/** etcd's members, each asked on its own host. Any that seems to be in trouble is asked again, since elections pass. */
export function* surveyEtcd(plane: Plane): Inquiry<Member[]> {
  const first = yield* look(plane);
  const troubled = (members: Member[]) =>
    members.filter(({ state }) => state !== "up" && state !== "unknown");
  if (troubled(first).length === 0) return first;
  const second = yield* look(plane, SECOND_LOOK_MS);
  const starting = yield* all(troubled(second).map(({ host }) => isStarting("etcd", host)));
  const last = starting.includes(true) ? yield* look(plane, START_MS) : second;
  return last.some(({ lack }) => lack?.unrecorded) ? second : last;
}

export type Reading = Member & { reading: RunningMember };
export const readingsOf = (members: Member[]): Reading[] =>
  members.flatMap(({ reading, ...member }) => (reading ? { ...member, reading } : []));

/** The verdict where some member could not be asked, or there is none. */
export function gapIn(plane: Plane, members: Member[], reason: Reason): NoFault | undefined {
  const asked = reason === "asked";
  // Where the hosts are out of bounds, the API's symptom was all that showed the fault.
  if (reason === "unresolved" && members.every(({ lack }) => lack && !lack.transient))
    return healthy("The API shows no symptom any more, and no member of etcd may be asked");
  if (plane.hosts.length === 0) return blind(NO_HOSTS, asked);
  if (members.length === 0 && asked)
    return blind({ ...NO_HOSTS, reason: "Found no etcd member on the control plane's hosts" }, true);
  if (members.length === 0) return noSuchPart(plane, "Found no etcd member on the control plane's hosts");
  const lack = members.find((member) => member.lack)?.lack;
  return lack && blind(lack, asked);
}

export const ETCD_JOB = /etcd/;

export const hasAlert = ({ signals }: DiagnosisInput, ...names: string[]) =>
  signals.some(({ name }) => names.includes(name));
