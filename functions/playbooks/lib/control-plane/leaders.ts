import { again } from "../../../../shared/domain/evidence.ts";
import { type Part, serverState } from "../../../../shared/domain/facts/control-plane.ts";
import { type Heartbeat, heartbeats } from "../../../../shared/domain/facts/leases.ts";
import {
  fault,
  healthy,
  type NoFault,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { formatDuration, MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { isPrecise, withError } from "../errors/conclusion.ts";
import { cannotLook } from "../gaps.ts";
import { withoutApi } from "./by-ssh.ts";
import {
  complaintOf,
  isTheNodes,
  podIsUnwell,
  type Stoppages,
  scrapeNotes,
  type Trouble,
  unexplained,
  whyStopped,
} from "./parts.ts";
import {
  blind,
  type Host,
  ifKnown,
  leaderLease,
  NAMESPACE,
  type Plane,
  podOf,
  subjectOf,
  surveyPlane,
  wholeCluster,
} from "./survey.ts";

/** After a Lease ends, the next candidate needs a moment to notice. */
const HANDOVER_MS = 10 * SECOND;
/** A node that joins registers before its static pods do. */
const JOINING_MS = 2 * MINUTE;

const POLL_MS = 5 * SECOND;

const patienceWith = ({ durationMs }: Heartbeat) => (durationMs ?? 15 * SECOND) + HANDOVER_MS;

const LONGEST_WATCH_MS = 70 * SECOND;

const hasEnded = (lease: Heartbeat) => (lease.silentMs ?? 0) > patienceWith(lease);

/** A leader renews many times within its Lease. */
const isLate = (lease: Heartbeat) =>
  (lease.silentMs ?? 0) > Math.max(HANDOVER_MS, (lease.durationMs ?? 0) / 4) && !hasEnded(lease);

/** The Lease once `lasts` no longer holds, or as it is a Lease's length later. */
function* watch(part: Part, first: Heartbeat, lasts: (lease: Heartbeat) => boolean): Inquiry<Heartbeat> {
  const limitMs = Math.min(patienceWith(first), LONGEST_WATCH_MS);
  let lease = first;
  for (let waitMs = POLL_MS; lasts(lease) && waitMs <= limitMs; waitMs += POLL_MS)
    lease = leaderLease(yield* ifKnown(again(heartbeats({ namespace: NAMESPACE }), waitMs)), part) ?? lease;
  return lease;
}

function* settledLease(plane: Plane, part: Part, mayWait: boolean): Inquiry<Heartbeat | undefined> {
  const lease = leaderLease(plane.leases, part);
  const isUnwell = plane.outage || plane.hosts.some((host) => host.silent || podIsUnwell(plane, part, host));
  return lease && mayWait && !isUnwell ? yield* watch(part, lease, isLate) : lease;
}

function* troubleOn(
  plane: Plane,
  part: Part,
  host: Host,
  now: number,
  asked: boolean,
): Inquiry<Trouble | NoFault | undefined> {
  const found = yield* orElse(whyStopped(plane, part, host), (lack) => lack);
  if (!found || !("state" in found)) return found;
  const isNew = now - Date.parse(host.node?.metadata.creationTimestamp ?? "") < JOINING_MS;
  const isMissing = podIsUnwell(plane, part, host) && !podOf(plane, part, host) && !host.silent && !isNew;
  return isMissing
    ? unexplained(host, "has no static pod", [found.reason])
    : blind(found, asked && !host.silent);
}

/** For a part of which one copy works at a time: the scheduler, or the controller manager. */
export function* examineLeader(
  input: DiagnosisInput,
  part: Part,
  asked: boolean,
  effect: string,
): Inquiry<Verdict<Stoppages>[]> {
  const plane = yield* surveyPlane(input);
  if (plane.apiDown) return [skipped(`${part} cannot work while the API server is down`)];
  const lease = yield* settledLease(plane, part, input.thorough);
  const silentMs = lease?.silentMs ?? 0;
  const leaderless = lease !== undefined && hasEnded(lease);
  const seen = leaderless
    ? [`Nobody has renewed its leader Lease for ${formatDuration(silentMs)}, so ${effect}.`]
    : [];

  const suspects = plane.hosts.filter(
    (host) => plane.bare || asked || leaderless || podIsUnwell(plane, part, host),
  );
  const found = yield* all(suspects.map((host) => troubleOn(plane, part, host, input.now, asked)));
  const troubles = found.flatMap((one) => (one && "stoppage" in one ? one : []));
  const gaps = found.flatMap((one) => (one && "verdict" in one ? one : []));
  const report = ({ host, clause, evidence, error, stoppage }: Trouble) =>
    withError(
      fault(`${part.slice(5)}-down`, {
        subject: subjectOf(host),
        about: [host.name],
        summary: `${part} on ${host.name} ${clause}`,
        evidence: [...evidence, ...seen],
        detail: { stoppages: [stoppage], withoutApi: withoutApi(plane, [host]) },
      }),
      error,
    );
  const own = troubles.filter((one) => !isTheNodes(plane, one));
  if (own.length > 0) return own.map(report);
  if (troubles.length > 0) return [skipped(`${part} is down with its node's kubelet or runtime`)];

  if (leaderless) {
    const [first] = plane.hosts;
    if (plane.hosts.length > 0 && plane.hosts.every(({ silent }) => silent) && !plane.writesStopped)
      return [
        unsure(`No ${part} leads, and no node of the control plane reports`, "Look at those nodes.", {
          evidence: seen,
          about: plane.hosts.map(({ name }) => name),
        }),
      ];
    const error = first && (yield* complaintOf(plane, part, first));
    // After an outage a candidate waits out the old Lease, which it times from when it first reads it.
    const wasWatched = lease !== leaderLease(plane.leases, part);
    if (!wasWatched && !plane.outage && !isPrecise(error) && !hasEnded(yield* watch(part, lease, hasEnded)))
      return [healthy(`${part} has a leader again`)];
    const stoppages = plane.hosts.map((host) => unexplained(host, "", []).stoppage);
    const verdict = fault(`${part.slice(5)}-down`, {
      subject: wholeCluster(input),
      summary: `No ${part} leads`,
      evidence: [...seen, ...gaps.map(({ summary }) => summary)],
      detail: { stoppages },
    });
    return [withError(verdict, error)];
  }
  if (gaps.length > 0) return gaps;
  if (plane.bare) {
    const states = yield* all(suspects.map(({ server }) => ifKnown(serverState(server))));
    const isHere = states.some((state) => state?.parts[part]);
    return [isHere ? healthy(`${part} runs on this host`) : skipped(`This host has no ${part}`)];
  }
  const notes = asked ? yield* scrapeNotes(part, suspects) : {};
  if (lease)
    return [
      healthy(
        `${part} renews its leader Lease${suspects.length > 0 ? ", and runs wherever it should" : ""}`,
        notes,
      ),
    ];
  if (suspects.length > 0) return [healthy(`${part} runs wherever it should`, notes)];
  if (plane.leases && !asked) return [notApplicable(`${part} has no leader Lease`)];
  return [
    cannotLook(
      `Found neither a leader Lease of ${part} nor a host of it`,
      'Grant "list" on leases in kube-system, or use --host.',
    ),
  ];
}
