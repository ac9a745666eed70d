import { z } from "zod";
import { again } from "../../../../shared/domain/evidence.ts";
import {
  etcdElections,
  etcdMember,
  type RunningMember,
  SLOW_ABOVE,
  type Tally,
} from "../../../../shared/domain/facts/etcd.ts";
import { fault, healthy, skipped, unsure, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { sentence } from "../../../../shared/domain/text.ts";
import { formatDuration, MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { WINDOW_MS } from "../../lib/control-plane/counters.ts";
import { gapIn, hasAlert, type Reading, readingsOf, surveyEtcd } from "../../lib/control-plane/etcd.ts";
import {
  answering,
  ifKnown,
  type Plane,
  podOf,
  subjectOf,
  surveyPlane,
  wholeCluster,
} from "../../lib/control-plane/survey.ts";
import { defineFault } from "../define-fault.ts";

const [PEERS, REQUESTS, LEADER] = [
  "etcdMemberCommunicationSlow",
  "etcdGRPCRequestsSlow",
  "etcdHighNumberOfLeaderChanges",
];
const { spec, reasonToLook } = answering("etcd-slow", [
  ...["etcdHighFsyncDurations", "etcdHighCommitDurations", PEERS, REQUESTS, LEADER],
  ...["etcdHighNumberOfFailedProposals", "etcdHighNumberOfFailedGRPCRequests"],
]);

/** Members time the way to their peers twice a minute. */
const PEER_WINDOW_MS = 32 * SECOND;
const RECENT_MS = 15 * MINUTE;
const MOST_ELECTIONS = 3;
const MOST_FAILED_PROPOSALS_A_SECOND = 5;

/** From the ground up: a slow disk or network brings elections, and elections make requests fail. */
const CAUSES = {
  "etcd-slow-disk": {
    title: "An etcd member's disk is too slow",
    advice:
      "Find what else uses that disk, with iostat -x and iotop, and move it away. On a virtual machine, look at the datastore's latency too.",
    fix: "Give etcd's data folder an SSD of its own.",
  },
  "etcd-slow-peers": {
    title: "etcd's members are slow to reach each other",
    advice:
      "Measure the delay and the loss between the members' hosts, and look for a saturated link or a host that is short of CPU.",
    fix: "Keep the members close together. Where they cannot be, raise --heartbeat-interval to the round trip and --election-timeout to ten times that, on all of them.",
  },
  "etcd-leader-changes": {
    title: "etcd's leader keeps changing",
    advice:
      "Disks and links were quick while kubemend looked. Look for stalls at the times of the elections: a backup or snapshot of the host, a want of CPU, or lost packets on TCP port 2380.",
    fix: "Reserve CPU for etcd. If short stalls cannot be helped, raise --election-timeout on all members.",
  },
  "etcd-requests-failing": {
    title: "etcd fails requests or proposals",
    advice:
      "That member's log gives each failure's reason, and grpc_server_handled_total in its metrics gives the method and the code.",
    fix: "Mend the client or the member that the log names.",
  },
  "etcd-requests-slow": {
    title: "etcd is slow to answer, though its disk is quick",
    advice:
      'Search that member\'s log for "took too long", which names the keys. The usual cause is a client that lists many objects without paging.',
    fix: "Have that client use an informer, or give etcd more CPU.",
  },
};
type Cause = keyof typeof CAUSES;
const Cause = z.enum(Object.keys(CAUSES) as [Cause, ...Cause[]]);

interface Sign {
  cause: Cause;
  what: string;
  share: number;
}

function signsIn(before: RunningMember, after: RunningMember, windowMs: number): Sign[] {
  /** Over 1%, as in the alerts, which watch the 99th percentile. One among many is not enough. */
  function tally(cause: Cause, what: string, of: (member: RunningMember) => Tally | undefined): Sign[] {
    const rise = (field: keyof Tally) => (of(after)?.[field] ?? 0) - (of(before)?.[field] ?? 0);
    const [count, bad] = [rise("all"), rise("bad")];
    const holds = bad >= Math.min(2, count) && bad > count / 100;
    return holds ? [{ cause, what: `${bad} of ${count} ${what}`, share: bad / count }] : [];
  }
  const slow = (cause: Cause, kind: keyof typeof SLOW_ABOVE, what: string) =>
    tally(cause, `${what} took over ${Math.round(SLOW_ABOVE[kind] * SECOND)} ms`, ({ slow }) => slow[kind]);
  const proposals = after.failedProposals - before.failedProposals;
  const refused: Sign = { cause: "etcd-requests-failing", what: `${proposals} proposals failed`, share: 0 };
  return [
    ...slow("etcd-slow-disk", "fsyncs", "syncs of its log to disk"),
    ...slow("etcd-slow-disk", "commits", "commits to disk"),
    ...slow("etcd-slow-peers", "roundTrips", "round trips to its peers"),
    ...tally("etcd-requests-failing", "requests failed", ({ failedRequests }) => failedRequests),
    ...(proposals > (MOST_FAILED_PROPOSALS_A_SECOND * windowMs) / SECOND ? [refused] : []),
    ...slow("etcd-requests-slow", "requests", "requests"),
  ];
}

/** In the last quarter of an hour. Undefined if that cannot be told. A member counts its first leader as a change. */
function* electionsSeenBy({ host, reading }: Reading, now: number): Inquiry<number | undefined> {
  const changes = reading.leaderChanges - 1;
  if (changes <= MOST_ELECTIONS || now - reading.startedAt <= RECENT_MS) return changes;
  return (yield* ifKnown(etcdElections(host.server)))?.filter((at) => now - at <= RECENT_MS).length;
}

/** When etcd stalls, the scheduler and the controller manager lose their Leases and exit together. */
const leadersKeepExiting = (plane: Plane, now: number) =>
  plane.hosts.some((host) =>
    (["kube-scheduler", "kube-controller-manager"] as const).every((part) => {
      const { restartCount = 0, lastState } = podOf(plane, part, host)?.status.containerStatuses[0] ?? {};
      return restartCount > 2 && now - Date.parse(lastState?.terminated?.finishedAt ?? "") < RECENT_MS;
    }),
  );

export const etcdSlow = defineFault({
  ...spec,
  title: "etcd is slow or unsteady",
  page: "control-plane",
  causes: Object.fromEntries(
    Object.entries(CAUSES).map(([id, { title }]) => [id, { title, risk: "escalate" }]),
  ),
  layer: "etcd",
  explains: ["api-server-errors", "api-server-failing"],
  detail: z.null(),
  *diagnose(input): Inquiry<Verdict<null> | Verdict<null>[]> {
    const plane = yield* surveyPlane(input);
    const isHinted = hasAlert(input, "KubeAPIErrorBudgetBurn") || plane.health?.state === "failing";
    const reason = reasonToLook(input, isHinted || leadersKeepExiting(plane, input.now));
    if (!reason) return skipped("Nothing shows that etcd is slow");
    const members = yield* surveyEtcd(plane);
    const readings = readingsOf(members).filter(({ state }) => state === "up");
    const windowMs = hasAlert(input, PEERS) || reason === "unresolved" ? PEER_WINDOW_MS : WINDOW_MS;
    const later = yield* all(readings.map(({ host }) => need(again(etcdMember(host.server), windowMs))));
    const signs = readings.flatMap(({ host, reading }, index) => {
      const after = later[index];
      const same = after?.up && after.startedAt === reading.startedAt;
      return (same ? signsIn(reading, after, windowMs) : []).map((sign) => ({ host, ...sign }));
    });
    const elections = yield* all(readings.map((one) => electionsSeenBy(one, input.now)));
    const most = Math.max(0, ...elections.map((one) => one ?? 0));
    const unsteady =
      most > MOST_ELECTIONS
        ? [`etcd's leader has changed ${most} times in ${formatDuration(RECENT_MS)}`]
        : [];
    const evidence = [
      ...signs.map(({ host, what }) => `On ${host.name}, ${what} in ${formatDuration(windowMs)}.`),
      ...(signs.length > 0 ? unsteady.map(sentence) : []),
    ];

    const cause = Cause.options.find((id) =>
      id === "etcd-leader-changes" ? unsteady.length > 0 : signs.some((sign) => sign.cause === id),
    );
    // One member's trouble also shows on its peers, so the worst comes first.
    const [sign, ...more] = signs.filter((one) => one.cause === cause).sort((a, b) => b.share - a.share);
    if (cause) {
      const subject =
        sign && more.every(({ host }) => host === sign.host) ? subjectOf(sign.host) : wholeCluster(input);
      const summary = sign ? `${CAUSES[cause].title}: on ${sign.host.name}, ${sign.what}` : unsteady.join();
      return fault(cause, { subject, summary, evidence, detail: null });
    }
    const gap = gapIn(plane, members, reason);
    if (gap || readings.length === 0) return gap ?? skipped("No etcd member has a leader");
    if (hasAlert(input, LEADER) && elections.every((one) => one === undefined))
      return unsure(
        "etcd has had several leaders, and no member's log could say when",
        'Search its log for "elected leader".',
      );
    if (hasAlert(input, REQUESTS) && readings.every(({ reading }) => !reading.slow.requests))
      return unsure("etcd does not time its requests", "Start it with --metrics=extensive.");
    return healthy(
      `For ${formatDuration(windowMs)}, etcd's disks, links and requests were quick and none failed, and its leader is steady`,
    );
  },
  plan({ cause }) {
    const { advice, fix } = CAUSES[Cause.parse(cause)];
    return { instructions: [advice], permanentFix: [fix] };
  },
});
