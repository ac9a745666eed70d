import { expect, onTestFinished, test } from "vitest";
import { podPlatform } from "../../../functions/playbooks/faults/pod-platform/index.ts";
import { tryPlaybook } from "../../../functions/worker/diagnosis/try-playbook.ts";
import { failed, present } from "../../../shared/domain/evidence.ts";
import { heartbeats } from "../../../shared/domain/facts/leases.ts";
import { Node, nodes } from "../../../shared/domain/facts/nodes.ts";
import { DaemonSet, daemonSets, Event, events, Pod, pods } from "../../../shared/domain/facts/workloads.ts";
import { iso } from "../../../shared/domain/time.ts";
import { firing, startServer } from "../../support/front-door.ts";

const now = Date.UTC(2026, 0, 1, 12);
const READY = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
const waiting = (reason, more = {}) => ({
  phase: "Pending",
  containerStatuses: [{ name: "app", state: { waiting: { reason } }, ...more }],
});
const crashing = (reason = "Error") => ({
  ...waiting("CrashLoopBackOff", { restartCount: 6, lastState: { terminated: { exitCode: 7, reason } } }),
  phase: "Running",
});
const unplaced = (message) => ({
  phase: "Pending",
  conditions: [{ type: "PodScheduled", status: "False", message }],
});

function pod(name, nodeName, status, namespace = "shop") {
  const app = name.replace(/-\d+$/, "");
  const ownerReferences = [
    { apiVersion: "apps/v1", kind: "ReplicaSet", name: `${app}-abc`, uid: app, controller: true },
  ];
  const labels = { "pod-template-hash": "abc", "k8s-app": app };
  const metadata = {
    name,
    namespace,
    uid: name,
    labels,
    ownerReferences,
    creationTimestamp: iso(now - 600_000),
  };
  return { apiVersion: "v1", kind: "Pod", metadata, spec: { nodeName }, status };
}
const web = (status) => pod("web-1", "n2", status);
const elsewhere = pod("web-2", "n1", READY);

function findingOn(all, { said = [], n2 = "True", labels = { pod: "web-1" }, taints = [], more = [] } = {}) {
  const selected = ({ namespace, labelSelector, fieldSelector }) =>
    all.filter(
      ({ metadata, spec }) =>
        (namespace ?? metadata.namespace) === metadata.namespace &&
        (!labelSelector || labelSelector.includes(metadata.labels["k8s-app"])) &&
        (!fieldSelector || fieldSelector.endsWith(`=${spec.nodeName}`)),
    );
  const node = (name, status) =>
    Node.parse({
      metadata: { name, uid: name, labels: { name } },
      spec: {
        taints:
          status === "True"
            ? []
            : [...taints, { key: "node.kubernetes.io/unreachable", effect: "NoSchedule" }],
      },
      status: { allocatable: { cpu: "2" }, conditions: [{ type: "Ready", status }] },
    });
  const agent = DaemonSet.parse({
    metadata: { name: "calico-node", uid: "calico-node" },
    spec: { template: { spec: {} } },
  });
  const [reason, message] = said;
  const answers = [
    [pods, (selection) => present(selected(selection).map((one) => Pod.parse(one)))],
    [nodes, present([node("n1", "True"), node("n2", n2)])],
    [heartbeats, present([])],
    [daemonSets, present([agent])],
    [events, present([Event.parse({ involvedObject: {}, reason, message, lastTimestamp: iso(now) })])],
    ...more,
  ];
  const signals = [
    { source: "alertmanager", name: "KubePodNotReady", labels: { namespace: "shop", ...labels } },
  ];
  return tryPlaybook(podPlatform, answers, { now, signals }).finding;
}

function verdictOn(...scene) {
  const { cause, verdict } = findingOn(...scene);
  return cause ?? verdict;
}

test("a pod that stays Terminating on a silent node is told how to end", () => {
  const stuck = web(READY);
  stuck.metadata.deletionTimestamp = iso(now);
  expect(findingOn([stuck], { n2: "Unknown" }).instructions.join()).toContain("out-of-service");
});

const [creating, pulling] = [[web(waiting("ContainerCreating"))], [web(waiting("ImagePullBackOff"))]];
const keptOff = (spec, others = "1 Insufficient cpu") => [
  { ...web(unplaced(`0/2 nodes are available: ${others}, 1 node(s) had untolerated taint(s).`)), spec },
];
const asking = (requests) => ({ containers: [{ name: "app", resources: { requests } }] });
const wanting = (operator) => {
  const nodeSelectorTerms = [{ matchExpressions: [{ key: "name", operator, values: ["n2"] }] }];
  return {
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
  };
};
const n2Down = { n2: "Unknown" };
const n2Tainted = (key, value = undefined) => ({ ...n2Down, taints: [{ key, value, effect: "NoSchedule" }] });
const n2Dedicated = n2Tainted("dedicated", "db");
const keeping = (rule, apps, ...others) => {
  const terms = (typeof apps === "string" ? [{ app: apps }] : apps).map(({ app, ...more }) => ({
    topologyKey: "name",
    labelSelector: { matchLabels: { "k8s-app": app } },
    ...more,
  }));
  const affinity = { [rule]: { requiredDuringSchedulingIgnoredDuringExecution: terms } };
  return [...keptOff({ affinity }, "1 node(s) didn't match pod affinity rules"), ...others];
};
const replicaOnN2 = pod("web-3", "n2", READY);
const terminating = (one) => ({ ...one, metadata: { ...one.metadata, deletionTimestamp: iso(now) } });
const evicted = (message) => [web({ phase: "Failed", reason: "Evicted", message })];
const noDns = pod("kube-dns-1", "n1", crashing(), "kube-system");

test.each([
  ["it crashes alone", "healthy", [web(crashing()), elsewhere]],
  [
    "it crashes on every node",
    "healthy",
    [web(crashing()), pod("web-3", "n2", crashing()), pod("web-2", "n1", crashing())],
  ],
  [
    "its replicas fail on one node only",
    "pod-follows-node",
    [web(crashing()), pod("web-3", "n2", crashing()), elsewhere],
  ],
  [
    "its neighbours fail too",
    "pod-follows-node",
    [web(crashing()), elsewhere, pod("a-1", "n2", crashing()), pod("b-1", "n2", crashing())],
  ],
  ["its node is silent", "pod-follows-node", [web(READY)], { n2: "Unknown" }],
  [
    "its Deployment's node is silent",
    "pod-follows-node",
    [web(READY)],
    { n2: "Unknown", labels: { deployment: "web", pod: "kube-state-metrics-1" } },
  ],
  [
    "its node's agent is down",
    "pod-follows-network",
    [web(crashing()), pod("calico-node-1", "n2", crashing(), "kube-system")],
  ],
  [
    "it gets no network",
    "pod-follows-network",
    creating,
    { said: ["FailedCreatePodSandBox", "failed to setup network for sandbox"] },
  ],
  [
    "its sandbox fails before it has a status",
    "pod-follows-node",
    [web({ phase: "Pending" })],
    { said: ["FailedCreatePodSandBox", "failed to get sandbox image"] },
  ],
  ["DNS is down", "pod-follows-dns", [web(crashing()), noDns]],
  ["it is killed for its memory while DNS is down", "healthy", [web(crashing("OOMKilled")), noDns]],
  [
    "its registry's name times out",
    "pod-follows-dns",
    pulling,
    { said: ["Failed", "dial tcp: lookup r.example.com on 10.0.0.2:53: i/o timeout"] },
  ],
  [
    "its registry is misspelt",
    "healthy",
    pulling,
    { said: ["Failed", "dial tcp: lookup r.example.con: no such host"] },
  ],
  [
    "its sandbox failed earlier, and now its image is missing",
    "healthy",
    pulling,
    { said: ["FailedCreatePodSandBox", "network"] },
  ],
  [
    "its volume is not attached",
    "pod-follows-volume",
    creating,
    { said: ["FailedAttachVolume", "Multi-Attach error"] },
  ],
  [
    "its Secret is missing",
    "healthy",
    creating,
    { said: ["FailedMount", 'MountVolume.SetUp failed for volume "a" : secret "b" not found'] },
  ],
  [
    "it asks for too much",
    "healthy",
    [pod("web-1", undefined, unplaced("0/2 nodes are available: 2 Insufficient cpu."))],
  ],
  ["only a dead node has room for it", "pod-follows-node", keptOff(asking({ cpu: "1500m" })), n2Down],
  ["a dead node is too small for it too", "healthy", keptOff(asking({ cpu: "2500m" })), n2Down],
  ["a dead node lacks its device too", "healthy", keptOff(asking({ "example.com/gpu": "1" })), n2Down],
  ["its selector rules the dead node out", "healthy", keptOff({ nodeSelector: { name: "n1" } }), n2Down],
  ["its affinity is for the dead node", "pod-follows-node", keptOff(wanting("In")), n2Down],
  ["its affinity rules the dead node out", "healthy", keptOff(wanting("NotIn")), n2Down],
  [
    "its init container is too large for the dead node",
    "healthy",
    keptOff({ initContainers: asking({ cpu: "3" }).containers }),
    n2Down,
  ],
  ["it waits for a pod that does not exist", "healthy", keeping("podAffinity", "db"), n2Down],
  [
    "it waits for a pod on a sound node",
    "healthy",
    keeping("podAffinity", "db", pod("db-1", "n1", READY)),
    n2Down,
  ],
  [
    "it waits for a pod on the dead node",
    "pod-follows-node",
    keeping("podAffinity", "db", pod("db-1", "n2", READY)),
    n2Down,
  ],
  [
    "it is the first of a group that stays together",
    "pod-follows-node",
    keeping("podAffinity", "web"),
    n2Down,
  ],
  [
    "it shuns a replica on the dead node",
    "healthy",
    keeping("podAntiAffinity", "web", elsewhere, replicaOnN2),
    n2Down,
  ],
  [
    "it replaces the replica on the dead node",
    "pod-follows-node",
    keeping("podAntiAffinity", "web", elsewhere, terminating(replicaOnN2)),
    n2Down,
  ],
  ...[
    "node.kubernetes.io/out-of-service",
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cilium.io/agent-not-ready",
  ].map((key) => [
    `the dead node also has the taint ${key}`,
    "pod-follows-node",
    keptOff({}),
    n2Tainted(key),
  ]),
  [
    "its partner on the dead node is Terminating",
    "pod-follows-node",
    keeping("podAffinity", "db", terminating(pod("db-1", "n2", READY))),
    n2Down,
  ],
  [
    "the dead node is kept for spot work",
    "healthy",
    keptOff({}),
    n2Tainted("node.kubernetes.io/lifecycle", "spot"),
  ],
  [
    "no one pod on the dead node meets both of its terms",
    "healthy",
    keeping(
      "podAffinity",
      [{ app: "db" }, { app: "cache" }],
      pod("db-1", "n2", READY),
      pod("cache-1", "n2", READY),
    ),
    n2Down,
  ],
  [
    "it shuns replicas in every namespace",
    "healthy",
    keeping("podAntiAffinity", [{ app: "web", namespaceSelector: {} }], replicaOnN2),
    n2Down,
  ],
  ["it asks too much as a whole", "healthy", keptOff({ resources: { requests: { cpu: "3" } } }), n2Down],
  ["the dead node is kept for others", "healthy", keptOff({}), n2Dedicated],
  [
    "the dead node is kept for it",
    "pod-follows-node",
    keptOff({ tolerations: [{ key: "dedicated", value: "db" }] }),
    n2Dedicated,
  ],
  [
    "a node under pressure turns it away",
    "pod-follows-node",
    evicted("Pod was rejected: The node had condition: [DiskPressure]. "),
  ],
  [
    "it outgrows its own limit",
    "healthy",
    evicted("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "),
  ],
  ["no scheduler looks at it", "pod-follows-cluster", [pod("web-1", undefined, { phase: "Pending" })]],
  ["pods may not be listed", "unsure", [], { more: [[pods, failed("forbidden", "Grant it.")]] }],
])("a pod, when %s, gives %s", (_, expected, all, options = undefined) =>
  expect(verdictOn(all, options)).toBe(expected),
);

test("a node that was cordoned and then died is to be mended, not uncordoned", () => {
  const { summary, instructions } = findingOn(keptOff({}), n2Tainted("node.kubernetes.io/unschedulable"));
  expect(summary).toContain("n2 suits it but for its taint node.kubernetes.io/unreachable");
  expect(instructions.join()).not.toContain("uncordon");
});

test("an alert about a pod opens an incident only if the platform is the cause", async () => {
  const { clusters, send, placed, until, stop } = await startServer();
  onTestFinished(() => stop());
  const [{ objects }] = clusters;
  objects.put(web(crashing()));
  objects.put(
    pod(
      "db-1",
      undefined,
      unplaced("0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."),
    ),
  );
  await send([
    firing({ alertname: "KubePodCrashLooping", namespace: "shop", pod: "web-1", node: "n2" }),
    firing({ alertname: "KubePodNotReady", namespace: "shop", pod: "db-1" }),
  ]);
  const signals = Object.fromEntries((await placed()).map((one) => [one.labels.pod, one]));
  expect(signals["web-1"]).toMatchObject({
    incidentId: null,
    reason: expect.stringMatching(/CrashLoopBackOff.*exited with 7/),
  });
  expect((await until(signals["db-1"].incidentId, "escalated")).findings[0].cause).toBe("pod-follows-volume");
});
