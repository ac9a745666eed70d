import { z } from "zod";
import { type Advice, code } from "../../../../shared/domain/advice.ts";
import { absent } from "../../../../shared/domain/evidence.ts";
import {
  Part,
  type PartState,
  partLog,
  Server,
  type ServerState,
  serverState,
} from "../../../../shared/domain/facts/control-plane.ts";
import { logTail } from "../../../../shared/domain/facts/settings.ts";
import { isPodReady, type Pod } from "../../../../shared/domain/facts/workloads.ts";
import type { PartError } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, read } from "../../../../shared/domain/inquiry.ts";
import { startUnit } from "../../../../shared/domain/steps/units.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { SECOND } from "../../../../shared/domain/time.ts";
import { distributionNamed } from "../../distributions/index.ts";
import { unitStatus } from "../../distributions/systemd.ts";
import { isPrecise, rowOf } from "../errors/conclusion.ts";
import { errorIn, lastAbout, whatItKeepsSaying, whyItEnded } from "../errors/read-error.ts";
import { kubectl } from "../kubectl.ts";
import { firstReading, readingAfter } from "../readings.ts";
import type { Remediation } from "../remediation.ts";
import { bySsh, WithoutApi } from "./by-ssh.ts";
import { type Host, ifKnown, NAMESPACE, type Plane, podOf } from "./survey.ts";

/** Why a part does not run on one host. */
export const Stoppage = z.object({
  server: Server,
  how: z.enum([
    "crashing",
    "not-started",
    "manifest-missing",
    "manifest-broken",
    "unit-stopped",
    "unit-failing",
    "unknown",
  ]),
  file: z.string().optional(),
  units: z.array(z.string()).optional(),
});
export type Stoppage = z.infer<typeof Stoppage>;

export interface Trouble {
  host: Host;
  stoppage: Stoppage;
  /** It follows the part's name: "keeps exiting". */
  clause: string;
  evidence: string[];
  error?: PartError;
}

const CANNOT_START =
  /^(CrashLoopBackOff|ErrImage|ImagePullBackOff|InvalidImageName|CreateContainer|RunContainerError)/;

/** Time enough for a static pod to be replaced, and to say what is wrong. */
export const START_MS = 15 * SECOND;

/** Its process is so young that it may be about to serve, or about to crash again. */
export function* isStarting(part: Part, { server }: Host, reading = firstReading): Inquiry<boolean> {
  const process = (yield* ifKnown(reading(serverState(server))))?.parts[part]?.process;
  return !!process && process.ageMs < START_MS;
}

const hasRole = ({ node }: Host, role: string) =>
  `node-role.kubernetes.io/${role}` in (node?.metadata.labels ?? {});

/** RKE2 and k3s may keep etcd and the other parts on different nodes, and label each with its roles. */
export function mayRun({ hosts }: Plane, part: Part, host: Host): boolean {
  if (!host.node) return true;
  if (part === "etcd") return hasRole(host, "etcd") || !hosts.some((one) => hasRole(one, "etcd"));
  return hasRole(host, "control-plane") || hasRole(host, "master");
}

/** Whether the API shows something amiss with its static pod on that host. */
export function podIsUnwell(plane: Plane, part: Part, host: Host): boolean {
  const pod = podOf(plane, part, host);
  if (pod) return !isPodReady(pod);
  const kin: string[] = part === "etcd" ? [part] : Part.exclude(["etcd"]).options;
  const isStatic = plane.pods?.some(({ metadata }) => kin.includes(metadata.labels.component ?? ""));
  return isStatic === true && mayRun(plane, part, host);
}

const podLog = ({ metadata: { name } }: Pod, container: Part) =>
  ifKnown(logTail({ namespace: NAMESPACE, name, container, previous: false }));

/** Through the API where that can reach the kubelet, and else from the host's files. */
export function* logOf(plane: Plane, part: Part, host: Host): Inquiry<string[]> {
  const pod = podOf(plane, part, host);
  return (
    (pod && (yield* podLog(pod, part))) ?? (yield* ifKnown(partLog({ server: host.server, of: part }))) ?? []
  );
}

export function* complaintOf(plane: Plane, part: Part, host: Host): Inquiry<PartError | undefined> {
  return whatItKeepsSaying(part, yield* logOf(plane, part, host));
}

/** What the kubelet reports of a static pod that cannot start. It needs no way to the host. */
function* crashInApi(plane: Plane, part: Part, host: Host): Inquiry<Trouble | undefined> {
  const status = podOf(plane, part, host)?.status.containerStatuses.find(({ name }) => name === part);
  if (!status || host.silent) return undefined;
  const { waiting, terminated } = status.state;
  const end = terminated ?? status.lastState.terminated;
  const reason = waiting?.reason ?? "";
  if (!CANNOT_START.test(reason) && !(terminated && status.restartCount > 0)) return undefined;
  const exits = terminated !== undefined || reason === "CrashLoopBackOff";
  const ending = end ? `, and last exited with ${end.exitCode} (${end.reason ?? "no reason"})` : "";
  return {
    host,
    stoppage: { server: host.server, how: exits ? "crashing" : "not-started" },
    clause: exits ? "keeps exiting" : "cannot start",
    evidence: [`Its container has restarted ${status.restartCount} times${ending}.`],
    error: exits
      ? whyItEnded(part, yield* logOf(plane, part, host))
      : errorIn(part, waiting?.message ?? reason),
  };
}

function* troubleOnHost(
  part: Part,
  host: Host,
  { manifest, units, process }: PartState,
  { strays, distribution }: ServerState,
  reading = firstReading,
): Inquiry<Trouble | undefined> {
  const { server } = host;
  const notes = strays
    .filter((file) => file.includes(`/${part}`))
    .map((file) => `The kubelet also reads ${file}, and may run that copy instead.`);
  const trouble = (
    how: Stoppage["how"],
    clause: string,
    more: Partial<Stoppage> = {},
    error?: PartError,
  ): Trouble => ({
    host,
    stoppage: { server, how, file: manifest?.file, ...more },
    clause,
    evidence: notes,
    error,
  });
  const journalOf = (unit: string) => ifKnown(reading(partLog({ server, of: { unit } })));
  const down = units.filter(({ state }) => state !== "running");
  // A supervisor writes the manifests itself, as it starts.
  const comesBack = down.length > 0 && distributionNamed(distribution).supervised;
  if (manifest?.missing && !process && !comesBack)
    return trouble("manifest-missing", `is missing, because there is no ${manifest.file}`);
  if (manifest?.flaw && !process)
    return trouble("manifest-broken", `has a broken manifest, ${manifest.file}: ${manifest.flaw}`);
  if (process) return undefined;

  const names = down.map(({ name }) => name);
  const [first] = down;
  if (
    first &&
    down.every(({ state }) => state === "stopped" || (state === "failing" && first.state === "stopped"))
  )
    return trouble("unit-stopped", `does not run, because ${first.name} is stopped`, {
      units: down.filter(({ state }) => state === "stopped").map(({ name }) => name),
    });
  if (first) {
    const error = whyItEnded(first.name, (yield* journalOf(first.name)) ?? []);
    return trouble(
      "unit-failing",
      `does not run, because ${first.name} is ${first.state}`,
      { units: names },
      error,
    );
  }
  if (!manifest) return undefined;

  const log = (yield* ifKnown(reading(partLog({ server, of: part })))) ?? [];
  // The log may be that of an earlier pod, if the kubelet cannot start the present one.
  const kubelet = units.at(-1)?.name ?? "kubelet";
  const journal = (yield* journalOf(kubelet)) ?? [];
  // A static pod's UID is a hash with no dashes, which tells it from a pod such as etcd-backup.
  const ownPod = `pod="${NAMESPACE}/${part}-[^"]*"(?! podUID="?\\w{8}-)`;
  const refusal = lastAbout(kubelet, journal, new RegExp(`Error syncing pod.*${ownPod}`));
  if (refusal && !refusal.line.includes("CrashLoopBackOff"))
    return trouble("not-started", "cannot start", { units: [kubelet] }, refusal);
  if (log.length > 0) return trouble("crashing", "keeps exiting", {}, whyItEnded(part, log));
  const said = whatItKeepsSaying(kubelet, journal);
  return trouble(
    "not-started",
    "has not been started by the kubelet",
    { units: [kubelet] },
    // That it cannot reach the API server is the result, and not the cause.
    rowOf(said)?.vague ? undefined : said,
  );
}

/** Undefined if it runs there, or is not meant to. It ends for want of evidence if the host has to be asked, and cannot be. */
export function* whyStopped(plane: Plane, part: Part, host: Host): Inquiry<Trouble | undefined> {
  if (!mayRun(plane, part, host)) return undefined;
  const crash = yield* crashInApi(plane, part, host);
  if (crash) return crash;
  function* look(reading = firstReading) {
    const state: ServerState | typeof absent = yield* read(reading(serverState(host.server)));
    const own = state === absent ? undefined : state.parts[part];
    return own && state !== absent ? yield* troubleOnHost(part, host, own, state, reading) : undefined;
  }
  const first = yield* look();
  // A pod that is being replaced, or is between two crashes, has yet to show what is wrong.
  const isUnsettled = first
    ? ["not-started", "crashing"].includes(first.stoppage.how) && !isPrecise(first.error)
    : yield* isStarting(part, host);
  if (!isUnsettled) return first;
  function* lookLater() {
    const second = yield* look(readingAfter(START_MS));
    if (second || !first) return second;
    // It runs now, and has to last.
    const last = readingAfter(2 * START_MS);
    return (yield* look(last)) ?? ((yield* isStarting(part, host, last)) ? first : undefined);
  }
  return yield* orElse(lookLater(), () => first);
}

/** The usual reason for an alert that calls a running part down. */
export function* scrapeNotes(part: Part, hosts: Host[]): Inquiry<{ warnings?: string[] }> {
  const states = yield* all(hosts.map(({ server }) => ifKnown(serverState(server))));
  const local = hosts.filter((_, index) => states[index]?.parts[part]?.localMetrics).map(({ name }) => name);
  const flag = part === "etcd" ? "--listen-metrics-urls" : "--bind-address";
  const warning = `${part} on ${listOf(local)} serves its metrics only on the loopback address, where Prometheus cannot scrape them. Its ${flag} decides that.`;
  return local.length > 0 ? { warnings: [warning] } : {};
}

/** For a part that is known to be down, with no more to say of it. */
export const unexplained = (host: Host, clause: string, evidence: string[], error?: PartError): Trouble => ({
  host,
  stoppage: { server: host.server, how: "unknown" },
  clause,
  evidence,
  error,
});

/** While the API works, a node's own checks name and start its stopped kubelet or runtime. */
export const isTheNodes = ({ outage, bare }: Plane, { host, stoppage: { how, units = [] } }: Trouble) =>
  !outage && !bare && host.node !== undefined && how.startsWith("unit-") && !units.includes("etcd");

export const Stoppages = z.object({ stoppages: z.array(Stoppage), withoutApi: WithoutApi });
export type Stoppages = z.infer<typeof Stoppages>;

function adviceFor(part: Part, { server: { node }, how, file, units = [] }: Stoppage): Advice {
  const onHost = (...lines: string[]): Advice => [`On ${node}, run:`, code(...lines)];
  const remake = `kubeadm writes it anew with its phase "${part === "etcd" ? "etcd local" : `control-plane ${part.slice(5)}`}" and the cluster's config, and RKE2 does so at each start.`;
  if (how === "manifest-missing") return [`Put ${file} back on ${node}. ${remake}`];
  if (how === "manifest-broken")
    return [`Correct ${file} on ${node}, and keep no copy of it in that folder. ${remake}`];
  if (units.length > 0) return onHost(...units.map(unitStatus));
  if (how === "not-started")
    return ["Look at its pod:", code(kubectl("-n", NAMESPACE, "describe", "pod", `${part}-${node}`))];
  return [
    `Its whole log is on ${node}:`,
    code(`tail -n 50 /var/log/pods/kube-system_${part}-*/${part}/*.log`),
    ...(part === "etcd" && how === "unknown"
      ? ["Where systemd runs it, use this instead:", code(unitStatus(part))]
      : []),
  ];
}

/** Only a unit that was stopped is started. It is down already, so that takes no node out. */
export function mendStoppages(part: Part, { stoppages, withoutApi }: Stoppages): Remediation {
  const stopped = stoppages.filter(({ how }) => how === "unit-stopped");
  const steps = stopped.flatMap(({ server, units = [] }) =>
    units.map((unit) => startUnit({ ...server, unit })),
  );
  if (steps.length > 0) {
    const units = [...new Set(stopped.flatMap((one) => one.units ?? []))];
    return bySsh(
      { steps, permanentFix: [`Find what stopped ${listOf(units)}, and enable each with systemctl.`] },
      withoutApi,
    );
  }
  return adviseOn(part, { stoppages });
}

export const adviseOn = (part: Part, { stoppages }: Stoppages): Remediation => ({
  instructions:
    stoppages.length > 0
      ? stoppages.flatMap((one) => adviceFor(part, one))
      : [`Find where ${part} runs, and read its log.`],
  permanentFix: [
    `Change ${part} through the installer's config, one node at a time, and see it come back before the next.`,
  ],
});
