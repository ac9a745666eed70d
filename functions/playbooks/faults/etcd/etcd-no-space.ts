import { fault, healthy, skipped, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { layersAbove } from "../../../../shared/domain/playbook.ts";
import { etcdIsSuspect, gapIn, hasAlert, readingsOf, surveyEtcd } from "../../lib/control-plane/etcd.ts";
import {
  assessShrinking,
  describeSize,
  provedSmaller,
  Shrinking,
  shrink,
} from "../../lib/control-plane/etcd-space.ts";
import { logOf } from "../../lib/control-plane/parts.ts";
import {
  answering,
  OUTAGE_ALERTS,
  type Plane,
  surveyPlane,
  wholeCluster,
} from "../../lib/control-plane/survey.ts";
import { defineFault } from "../define-fault.ts";

const { spec, reasonToLook } = answering("etcd-no-space", ["etcdDatabaseQuotaLowSpace"]);

/** An alarm may be behind these before any Lease is overdue. */
const FAILED_REQUESTS = [
  "KubeAPIErrorBudgetBurn",
  "etcdHighNumberOfFailedGRPCRequests",
  "etcdHighNumberOfFailedProposals",
];

/** Without a way to the hosts, the API servers' logs still tell. */
function* refusalInLogs(plane: Plane): Inquiry<string | undefined> {
  const logs = yield* all(plane.hosts.map((host) => logOf(plane, "kube-apiserver", host)));
  return logs.flat().findLast((line) => line.includes("database space exceeded"));
}

export const etcdNoSpace = defineFault({
  ...spec,
  title: "etcd is full, and refuses every write",
  page: "control-plane",
  risk: "approve",
  causes: {
    "etcd-corrupt": {
      title: "etcd has found that a member's data differs, and refuses requests",
      risk: "escalate",
    },
  },
  raises: OUTAGE_ALERTS,
  layer: "etcd",
  explains: [...layersAbove("etcd"), "etcd-large", "etcd-slow"],
  examines: ["cluster", "host"],
  detail: Shrinking,
  *diagnose(input): Inquiry<Verdict<Shrinking>> {
    const plane = yield* surveyPlane(input);
    const reason = reasonToLook(input, etcdIsSuspect(plane) || hasAlert(input, ...FAILED_REQUESTS));
    if (!reason) return skipped("Nothing shows that etcd refuses writes");
    const members = yield* surveyEtcd(plane);
    const readings = readingsOf(members);
    const alarms = readings.flatMap(({ reading }) => reading.alarms);
    const subject = wholeCluster(input);
    if (alarms.includes("CORRUPT"))
      return fault("etcd-corrupt", {
        subject,
        blinds: true,
        summary: "etcd has raised its CORRUPT alarm",
        detail: { members: [] },
      });

    const refusal = readings.length === 0 && plane.writesStopped ? yield* refusalInLogs(plane) : undefined;
    if (!alarms.includes("NOSPACE") && !refusal)
      return (
        (readings.length > 0 ? undefined : gapIn(plane, members, reason)) ??
        (readings.length > 0 ? healthy("etcd has no alarm") : skipped("No etcd member answers"))
      );
    const { detail, evidence } = yield* assessShrinking(plane, members);
    return fault("etcd-no-space", {
      subject,
      blinds: true,
      summary: "etcd has reached its quota and raised its NOSPACE alarm, so it refuses every write",
      evidence: [
        ...(refusal ? [`kube-apiserver says: ${refusal}`] : []),
        ...readings.map(describeSize),
        ...evidence,
        ...(plane.writesStopped
          ? ["No Lease is being renewed, so the kubelets look silent although they may run."]
          : []),
      ],
      detail,
    });
  },
  plan: ({ cause, detail }, { distribution }) =>
    cause === "etcd-corrupt"
      ? {
          instructions: [
            "etcdctl alarm list names the member, and etcdctl endpoint hashkv --cluster compares them all. Replace that member's data from its peers, or restore a snapshot, before you disarm the alarm. kubemend does neither.",
          ],
          permanentFix: ["Check that member's disk and memory, and run the latest patch release of etcd."],
        }
      : shrink(detail, distribution, true),
  verify: provedSmaller,
});
