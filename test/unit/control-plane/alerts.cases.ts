import { describe, expect, test } from "vitest";
import { catalogue } from "../../../functions/playbooks/catalogue.ts";
import { accountsFor, alertOf, answerTo } from "../../../functions/worker/triage/answers.ts";
import { etcdElections } from "../../../shared/domain/facts/etcd.ts";
import { clusterTarget } from "../../../shared/domain/target.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import {
  alerted,
  apiDown,
  certificates,
  counters,
  GIB,
  kubeletAt,
  lasting,
  leases,
  MIB,
  members,
  metricsApi,
  NAMES,
  plane,
  stopped,
} from "../../support/control-plane-scenes.ts";
import { mix, reads } from "../../support/network-scenes.ts";
import { diagnoseWithAll, expectToOutlastPatrol } from "../../support/test-fault.ts";

const playbooks = Object.values(catalogue).flat();
const some = { all: 100, bad: 9 };
const none = { all: 0, bad: 0 };
const later = (fields) => members((node, again) => (again && node === "n2" ? fields : {}));
const slow = (kind) =>
  later({ slow: { fsyncs: none, commits: none, roundTrips: none, requests: none, [kind]: some } });
const down = { up: false, said: "curl: (7) Failed to connect" };
const memberDown = mix(
  members((node) => (node === "n3" ? down : { peers: ["n1", "n2"] })),
  stopped("etcd", ["n3"]),
);
const noQuorum = mix(
  apiDown(),
  members((node) => (node === "n1" ? { hasLeader: false, peers: [] } : down)),
  stopped("etcd", ["n2", "n3"]),
);
const leaderless = (part) =>
  mix(
    leases((name) => (name === part ? 5 * MINUTE : 1000)),
    stopped(part, NAMES),
  );

const CASES = [
  ["KubeAPIDown", mix(apiDown(), stopped("kube-apiserver", NAMES)), "api-server-down"],
  ["KubeAPIInstanceUnreachable", stopped("kube-apiserver", ["n2"]), "api-server-down"],
  ["KubeAPIErrorBudgetBurn", counters({ errors: { "500 for POST pods": 9 } }), "api-server-errors"],
  ["KubeAPIErrorBudgetBurn", counters({ slow: 9 }), "api-server-overloaded"],
  ["KubeAPITerminatedRequests", counters({ terminated: 40 }), "api-server-overloaded"],
  ["KubeClientErrors", counters({ failedCalls: { "503 from 10.96.0.9:443": 9 } }), "api-server-errors"],
  ["KubeAggregatedAPIDown", metricsApi(false, 5 * MINUTE), "aggregated-api-down"],
  [
    "KubeAggregatedAPIErrors",
    metricsApi(true, MINUTE),
    "aggregated-api-flapping",
    { name: "v1beta1.metrics.k8s.io" },
  ],
  ["KubeClientCertificateExpiration", certificates(() => lasting(3)), "certificate-expiring"],
  [
    "KubeClientCertificateExpiration",
    counters({ withExpiringCertificate: 4 }),
    "client-certificate-expiring",
  ],
  ["KubeVersionMismatch", kubeletAt("n2", "v1.33.0"), "versions-differ"],
  ["KubeSchedulerDown", leaderless("kube-scheduler"), "scheduler-down"],
  ["KubeSchedulerInstanceUnreachable", stopped("kube-scheduler", ["n2"]), "scheduler-down"],
  ["KubeControllerManagerDown", leaderless("kube-controller-manager"), "controller-manager-down"],
  [
    "KubeControllerManagerInstanceUnreachable",
    stopped("kube-controller-manager", ["n2"]),
    "controller-manager-down",
  ],
  ["TargetDown", stopped("kube-apiserver", ["n2"]), "api-server-down", { job: "apiserver" }],
  ["TargetDown", stopped("kube-scheduler", ["n2"]), "scheduler-down", { job: "kube-scheduler" }],
  [
    "TargetDown",
    stopped("kube-controller-manager", ["n2"]),
    "controller-manager-down",
    { job: "kube-controller-manager" },
  ],
  ["TargetDown", memberDown, "etcd-member-down", { job: "kube-etcd" }],
  ["etcdMembersDown", memberDown, "etcd-member-down"],
  ["etcdInsufficientMembers", noQuorum, "etcd-quorum-lost"],
  ["etcdNoLeader", members((node) => ({ hasLeader: node !== "n3" })), "etcd-member-down"],
  [
    "etcdHighNumberOfLeaderChanges",
    mix(
      members(() => ({ leaderChanges: 9 })),
      reads(etcdElections, Array(4).fill(Date.now())),
    ),
    "etcd-leader-changes",
  ],
  ["etcdHighNumberOfFailedGRPCRequests", later({ failedRequests: some }), "etcd-requests-failing"],
  ["etcdHighNumberOfFailedGRPCRequests", members(() => ({ alarms: ["CORRUPT"] })), "etcd-corrupt"],
  ["etcdHighNumberOfFailedProposals", later({ failedProposals: 100 }), "etcd-requests-failing"],
  ["etcdGRPCRequestsSlow", slow("requests"), "etcd-requests-slow"],
  ["etcdMemberCommunicationSlow", slow("roundTrips"), "etcd-slow-peers"],
  ["etcdHighFsyncDurations", slow("fsyncs"), "etcd-slow-disk"],
  ["etcdHighCommitDurations", slow("commits"), "etcd-slow-disk"],
  ["etcdDatabaseQuotaLowSpace", members(() => ({ sizeBytes: 1.95 * GIB })), "etcd-nearly-full"],
  [
    "etcdExcessiveDatabaseGrowth",
    members((_, again) => (again ? { sizeBytes: 320 * MIB } : {})),
    "etcd-growing",
  ],
  ["etcdDatabaseHighFragmentationRatio", members(() => ({ sizeBytes: GIB })), "etcd-fragmented"],
].map(([name, fault, cause, labels = {}]) => ({ name, fault, cause, labels }));

describe.each(CASES)("$name $labels.job", ({ name, fault, cause, labels }) => {
  const signal = alerted(name, labels);
  const alert = alertOf(playbooks, signal.scene.signals[0]);

  test(`its condition is found, as ${cause}`, async () => {
    const { findings, claims } = await diagnoseWithAll(mix(plane, fault, signal));
    expect([...new Set(claims.map(({ finding }) => finding.cause))]).toEqual([cause]);
    expect(accountsFor(playbooks, claims[0].finding, findings, alert)).toBe(true);
    expect(claims[0].finding.instructions?.join() ?? "").not.toMatch(/could not make a plan|undefined/);
    // These scenes stop a standby on its host, and leave its pod ready in the API.
    if (!/InstanceUnreachable|TargetDown/.test(name)) await expectToOutlastPatrol(mix(plane, fault), claims);
  });

  // An alert with two causes has one healthy case.
  if (CASES.find((one) => one.name === name && one.labels.job === labels.job).fault !== fault) return;
  test("its condition is ruled out on a healthy cluster", async () => {
    const { findings, claims } = await diagnoseWithAll(mix(plane, signal));
    const incident = { alert, target: clusterTarget("simulated") };
    expect([claims, answerTo(playbooks, incident, { scene: signal.scene, findings }).ruledOut]).toEqual([
      [],
      true,
    ]);
  });
});

test("TargetDown for another job is not the control plane's", () => {
  const signal = { source: "alertmanager", name: "TargetDown", labels: { job: "shop" } };
  expect(alertOf(catalogue.controlPlane, signal).checkedBy).toEqual([]);
});
