import { etcdMember } from "../../../../shared/domain/facts/etcd.ts";
import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { layersAbove } from "../../../../shared/domain/playbook.ts";
import { disproved, proved } from "../../../../shared/domain/proof.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";
import { MINUTE } from "../../../../shared/domain/time.ts";
import { withoutApi } from "../../lib/control-plane/by-ssh.ts";
import {
  ETCD_JOB,
  etcdIsSuspect,
  etcdPods,
  gapIn,
  type Member,
  mayHaveLostNode,
  surveyEtcd,
} from "../../lib/control-plane/etcd.ts";
import {
  complaintOf,
  isTheNodes,
  mendStoppages,
  podIsUnwell,
  Stoppages,
  scrapeNotes,
  type Trouble,
  unexplained,
  whyStopped,
} from "../../lib/control-plane/parts.ts";
import {
  answering,
  OUTAGE_ALERTS,
  type Plane,
  scopeOf,
  subjectOf,
  surveyPlane,
  wholeCluster,
} from "../../lib/control-plane/survey.ts";
import { causeOf, withError } from "../../lib/errors/conclusion.ts";
import { defineFault } from "../define-fault.ts";

const { spec, reasonToLook } = answering(
  "etcd-down",
  ["etcdMembersDown", "etcdInsufficientMembers", "etcdNoLeader"],
  ETCD_JOB,
);

/** Other parts of the control plane have pods, so etcd must run outside the cluster. */
const etcdHasNoPods = (plane: Plane) => !!plane.pods?.length && etcdPods(plane).length === 0;
const UNSEEN =
  "etcd has no pods, so one member that is down would not show. To ask its members, run: kubemend diagnose --playbook etcd-down";

/** Undefined for a member that could not be asked, and of which the API shows nothing bad. */
function* troubleOf(plane: Plane, { host, state, said, lack }: Member): Inquiry<Trouble | undefined> {
  const seen = [said, lack?.reason].flatMap((line) => line ?? []);
  if (state === "leaderless")
    return unexplained(host, "runs, and has no leader", [], yield* complaintOf(plane, "etcd", host));
  const stopped = yield* orElse(whyStopped(plane, "etcd", host), () => undefined);
  if (stopped) return { ...stopped, evidence: [...stopped.evidence, ...(lack ? seen : [])] };
  if (state !== "down") return undefined;
  return unexplained(
    host,
    host.node || etcdPods(plane).length === 0
      ? "does not answer"
      : "does not answer, and still counts as a member although its Node is gone",
    seen,
    lack ? undefined : yield* complaintOf(plane, "etcd", host),
  );
}

export const etcdDown = defineFault({
  ...spec,
  title: "An etcd member is down, or etcd has lost its quorum",
  page: "control-plane",
  causes: {
    "etcd-member-down": { title: "An etcd member is down or cut off", risk: "approve" },
    "etcd-quorum-lost": { title: "etcd has lost its quorum", risk: "approve" },
  },
  raises: OUTAGE_ALERTS,
  layer: "etcd",
  explains: [...layersAbove("etcd"), "etcd-slow"],
  examines: ["cluster", "host"],
  detail: Stoppages,
  *diagnose(input): Inquiry<Verdict<Stoppages> | Verdict<Stoppages>[]> {
    const plane = yield* surveyPlane(input);
    const reason = reasonToLook(input, etcdIsSuspect(plane) || (input.thorough && mayHaveLostNode(plane)));
    if (!reason)
      return skipped(
        "Nothing points to etcd's members",
        input.thorough && etcdHasNoPods(plane) ? { warnings: [UNSEEN] } : {},
      );
    const asked = reason === "asked";
    const members = yield* surveyEtcd(plane);
    const ailing = members.filter(({ host, state }) =>
      state === "unknown" ? podIsUnwell(plane, "etcd", host) : state !== "up",
    );
    const troubles = (yield* all(ailing.map((member) => troubleOf(plane, member)))).flatMap(
      (one) => one ?? [],
    );
    const detailOf = (some: Trouble[]) => ({
      stoppages: some.map(({ stoppage }) => stoppage),
      withoutApi: withoutApi(
        plane,
        some.map(({ host }) => host),
      ),
    });
    const quorum = Math.floor(members.length / 2) + 1;
    // A member that is down, or has no gateway, does not tell how many others there are.
    const isAlone = plane.bare && members.length === 1 && !members[0]?.reading?.members;

    // An API server that works shows that there is a quorum, whatever could be read of the members.
    const mayBeLost = (plane.outage || plane.bare) && !members.some(({ state }) => state === "up");
    if (mayBeLost && !isAlone && members.length - troubles.length < quorum && troubles.length > 0) {
      const stopped = troubles.filter(({ host }) =>
        members.some((one) => one.host === host && one.state !== "leaderless"),
      );
      const blamed = stopped.length > 0 ? stopped : troubles;
      const names = listOf(stopped.map(({ host }) => host.name));
      const why =
        stopped.length > 0
          ? `it needs ${quorum} of ${count(members.length, "member")}, and is down on ${names}`
          : "its members run, and do not reach each other";
      // Only an error that they share is the cause of the whole.
      const isShared = new Set(blamed.map(({ error }) => error && causeOf(error))).size === 1;
      const verdict = fault("etcd-quorum-lost", {
        subject: wholeCluster(input),
        blinds: true,
        summary: `etcd has no quorum, because ${why}`,
        evidence: troubles.flatMap(({ host, clause, evidence, error }) => [
          `etcd on ${host.name} ${clause}${error ? `, and says: ${error.line}` : "."}`,
          ...evidence,
        ]),
        detail: detailOf(blamed),
      });
      return withError(verdict, isShared || stopped.length === 0 ? blamed[0]?.error : undefined);
    }

    // A node that is down altogether has its own checks, which say more.
    const isOff = ({ host }: Trouble) =>
      host.silent && members.some((one) => one.host === host && one.lack) && !asked && !plane.outage;
    const own = troubles.filter((one) => !isTheNodes(plane, one) && !isOff(one));
    const spare = members.length - troubles.length - quorum;
    if (own.length > 0)
      return own.map((trouble) =>
        withError(
          fault("etcd-member-down", {
            subject: subjectOf(trouble.host),
            ...scopeOf(plane, [trouble.host]),
            summary: `The etcd member on ${trouble.host.name} ${trouble.clause}`,
            evidence: [
              ...trouble.evidence,
              isAlone
                ? "Any other members were not asked. Diagnose their hosts too."
                : `etcd needs ${quorum} of its ${members.length} members, and can lose ${spare > 0 ? spare : "no"} more.`,
            ],
            detail: detailOf([trouble]),
          }),
          trouble.error,
        ),
      );
    if (troubles.length > 0)
      return skipped(`etcd is down on ${listOf(troubles.map(({ host }) => host.name))}, and so is the node`);
    const allUp = members.length > 0 && members.every(({ state }) => state === "up");
    return (
      (allUp ? undefined : gapIn(plane, members, reason)) ??
      healthy(
        isAlone
          ? "The etcd member on this host has a leader"
          : `etcd has a leader and all of its ${count(members.length, "member")}`,
        asked
          ? yield* scrapeNotes(
              "etcd",
              members.map(({ host }) => host),
            )
          : {},
      )
    );
  },
  plan({ cause, detail }) {
    const remediation = mendStoppages("etcd", detail);
    if (remediation.steps) return remediation;
    const warning =
      cause === "etcd-quorum-lost"
        ? "Bring the members back with their data, and check that they reach each other on TCP port 2380. Restore a snapshot only if most are lost for good. kubemend never removes a member or restores."
        : "Restart no other member until this one is back. If its machine or its data is lost, remove it with etcdctl and join one anew, which kubemend never does.";
    return { ...remediation, instructions: [...(remediation.instructions ?? []), warning] };
  },
  *verify({ detail }) {
    for (const { server } of detail.stoppages.filter(({ how }) => how === "unit-stopped")) {
      const member = yield* need(etcdMember(server));
      if (!member.up || !member.hasLeader)
        return disproved(`The etcd member on ${server.node} does not serve yet`);
    }
    return proved("The members that were started have a leader");
  },
  proofTimeMs: () => 6 * MINUTE,
});
