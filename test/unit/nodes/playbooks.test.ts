import { describe, expect, test } from "vitest";
import { nodesModule } from "../../../functions/hosts/modules/nodes.ts";
import { tryPlaybook, tryProof } from "../../../functions/worker/diagnosis/try-playbook.ts";
import { failed, missing, present } from "../../../shared/domain/evidence.ts";
import { certificateRequests } from "../../../shared/domain/facts/certificate-requests.ts";
import { heartbeats } from "../../../shared/domain/facts/leases.ts";
import {
  clockOffset,
  diskLevels,
  freshPod,
  kubeletCertificate,
  kubeletServes,
  reclaimable,
} from "../../../shared/domain/facts/node-health.ts";
import { Node, nodes } from "../../../shared/domain/facts/nodes.ts";
import { unitJournal, units } from "../../../shared/domain/facts/units.ts";
import { pods } from "../../../shared/domain/facts/workloads.ts";
import { RUNTIME_DOWN, STOPPED, servingRequest, UNKNOWN, unitsAre } from "../../support/sick-nodes.ts";

const { playbooks } = nodesModule;
const now = Date.UTC(2026, 0, 1, 12);
const names = ["n1", "n2", "n3"];
const denied = failed("forbidden", "Grant it.");
const noSsh = failed("No probe pod can run on n2", "Set nodeAccess.ssh.");

function node(
  name: string,
  { ready = {}, conditions = [], metadata = {}, spec = {}, version = "v1.34.1" } = {},
) {
  return Node.parse({
    metadata: { name, uid: `uid-${name}`, creationTimestamp: "2026-01-01T00:00:00Z", ...metadata },
    spec,
    status: {
      addresses: [{ type: "InternalIP", address: `198.18.0.${name[1]}` }],
      conditions: [{ type: "Ready", status: "True", ...ready }, ...conditions],
      nodeInfo: { kubeletVersion: version, containerRuntimeVersion: "containerd://1.7.0" },
    },
  });
}
const n2Is = (change) => [nodes, present(names.map((name) => node(name, name === "n2" ? change : {})))];
const leases = (changes = {}) => [
  heartbeats,
  present(names.map((name) => ({ name, silentMs: 3000, clockOffsetMs: 0, ...changes[name] }))),
];
const certificateUntil = (notAfter: number) => [
  kubeletCertificate,
  present({ file: "/pki/client.pem", notAfter }),
];

const healthyCluster = [
  n2Is({}),
  leases(),
  unitsAre(),
  certificateUntil(now + 1e9),
  [clockOffset, present(0)],
  [unitJournal, present(["Started kubelet.service."])],
  [certificateRequests, present([])],
  [kubeletServes, present(true)],
  [pods, present([])],
];

const journal = (...lines) => [unitJournal, present(lines)];
const swapOn = journal("Error: failed to run Kubelet: running with swap on is not supported");

const diagnose = (answers) => tryPlaybook(playbooks, [...healthyCluster, ...answers], { now });

/** Everything that a person would be told about, and then the plan. */
function outcome(answers): string {
  const { findings, plan } = diagnose(answers);
  const raised = findings
    .filter(({ verdict, explainedBy }) => !explainedBy && !["healthy", "not-applicable"].includes(verdict))
    .map(({ verdict, cause, lookAgainInMs }) =>
      [verdict, cause, lookAgainInMs && "for now"].filter(Boolean).join(" "),
    );
  const steps = plan?.steps.map(
    ({ action, input }) => `${action} ${input.unit ?? input.what ?? input.request.name}`,
  );
  return [...new Set(raised)].join(", ") + (plan ? `; ${plan.risk}: ${steps.join(", ")}` : "");
}

function table(base, rows) {
  test.each(rows)("%s", (_, change, expected) => expect(outcome([...base, ...change])).toBe(expected));
}

function proofAfter(fault, after) {
  const { finding } = diagnose(fault);
  const playbook = playbooks.find(({ name }) => name === finding.playbook);
  return tryProof(playbook, finding, [...healthyCluster, ...after], { now }).result;
}

test("a healthy cluster is judged from the API alone", () => {
  const { findings, asked } = diagnose([]);
  const unproven = findings.filter(({ verdict }) => verdict !== "healthy");
  expect(unproven).toMatchObject(
    ["pod-platform", "node-vitals"].map((playbook) => ({ playbook, skipped: true })),
  );
  expect(new Set(asked.map(({ kind }) => kind))).toEqual(
    new Set(["nodes", "heartbeats", "certificate-requests", "events"]),
  );
});

test.each([heartbeats, certificateRequests])(
  "a cluster does not pass for healthy while $kind may not be read",
  (fact) => {
    expect(outcome([[fact, denied]])).toBe("unsure");
  },
);

describe("a silent kubelet", () => {
  const silent = n2Is({ ready: UNKNOWN });
  const stopped = [silent, unitsAre({ kubelet: STOPPED })];
  const staleLease = leases({ n2: { silentMs: 30_000 } });
  const rke2 = (labels = {}) => n2Is({ ready: UNKNOWN, version: "v1.34.1+rke2r1", metadata: { labels } });
  const retrying = { activeState: "activating", subState: "auto-restart", restarts: 41 };
  const started = "fault kubelet-stopped; safe: start-unit kubelet";

  table(stopped, [
    ["whose unit is stopped is started", [], started],
    ["shows in its Lease while the Node is still Ready", [n2Is({}), staleLease], started],
    [
      "on an RKE2 agent is started by that unit",
      [rke2(), unitsAre({ "rke2-agent": STOPPED })],
      "fault kubelet-stopped; safe: start-unit rke2-agent",
    ],
    [
      "on an RKE2 server needs approval",
      [rke2({ "node-role.kubernetes.io/etcd": "true" }), unitsAre({ "rke2-server": STOPPED })],
      "fault kubelet-stopped; approve: start-unit rke2-server",
    ],
    ["that keeps exiting is not started", [unitsAre({ kubelet: retrying })], "fault kubelet-crash-looping"],
    [
      "that systemd gave up on is not started",
      [unitsAre({ kubelet: { activeState: "failed", result: "start-limit-hit" } })],
      "fault kubelet-crash-looping",
    ],
    [
      "that failed on an error which it would meet again is not started",
      [unitsAre({ kubelet: { activeState: "failed", result: "exit-code" } }), swapOn],
      "fault kubelet-stopped",
    ],
    ["that was stopped is started, whatever it once logged", [swapOn], started],
    [
      "that runs between two crashes keeps exiting",
      [unitsAre(), journal(...["00", "12"].map((second) => `F0101 11:59:${second}.000000 1 a.go:1] no`))],
      "fault kubelet-crash-looping",
    ],
    [
      "that runs and says why it is cut off is a fault",
      [unitsAre(), journal("E0101 11:59:00.000000 1 a.go:1] x509: certificate signed by unknown authority")],
      "fault kubelet-cut-off",
    ],
    ["that someone is restarting is left alone", [unitsAre({ kubelet: STOPPED }, {})], "unsure for now"],
    [
      "that is masked is left alone",
      [unitsAre({ kubelet: { ...STOPPED, loadState: "masked" } })],
      "expected",
    ],
    [
      "on a node that is being deleted is left alone",
      [n2Is({ ready: UNKNOWN, metadata: { deletionTimestamp: "2026-01-01T11:59:00Z" } })],
      "expected for now",
    ],
    [
      "that has no unit is not guessed at",
      [unitsAre({ kubelet: { ...STOPPED, loadState: "not-found" } })],
      "unsure",
    ],
    ["that runs is cut off, which is never healthy", [unitsAre()], "unsure kubelet-cut-off"],
    ["that runs, just after an API outage, gets time", [n2Is({}), staleLease, unitsAre()], "unsure for now"],
    [
      "that renews its Lease again after an outage is not judged by the outage's errors",
      [
        leases(),
        unitsAre(),
        journal(
          'E0101 11:59:00.000000 1 a.go:1] Get "https://198.18.0.1:6443/api/v1/nodes": dial tcp: refused',
        ),
      ],
      "unsure for now",
    ],
    [
      "that cannot be reached is only likely stopped",
      [
        [units, noSsh],
        [kubeletCertificate, noSsh],
        [clockOffset, noSsh],
      ],
      "unsure kubelet-stopped",
    ],
    ["with no client certificate is still started", [[kubeletCertificate, missing()]], started],
    [
      "with an expired certificate under kubeadm is escalated",
      [certificateUntil(now - 1)],
      "fault kubelet-cert-expired",
    ],
    [
      "with an expired certificate under RKE2 is restarted",
      [rke2(), unitsAre(), certificateUntil(now - 1)],
      "fault kubelet-cert-expired; approve: restart-unit rke2-agent",
    ],
    [
      "with a good certificate and a wrong clock is the clock's fault",
      [unitsAre(), [clockOffset, present(2e9)]],
      "fault clock-skew",
    ],
    [
      "whose runtime is stopped too gets that first",
      [unitsAre({ kubelet: STOPPED, containerd: STOPPED })],
      "fault runtime-stopped; safe: start-unit containerd, start-unit kubelet",
    ],
    [
      "that keeps exiting for want of its runtime gets only that",
      [unitsAre({ kubelet: retrying, containerd: STOPPED })],
      "fault runtime-stopped; safe: start-unit containerd",
    ],
  ]);

  test("that keeps exiting is reported with its journal", () => {
    const { finding } = diagnose([silent, unitsAre({ kubelet: retrying }), swapOn]);
    expect(finding.evidence[0]).toContain("running with swap on");
    expect([finding.instructions[1], finding.permanentFix]).toEqual([
      "swapoff -a",
      expect.stringContaining("/etc/fstab"),
    ]);
  });

  test("is looked for on only a few of a thousand dead nodes", () => {
    const dead = Array.from({ length: 1000 }, (_, index) => node(`n${index + 1}`, { ready: UNKNOWN }));
    const { asked } = diagnose([...stopped, [nodes, present(dead)]]);
    expect(new Set(asked.flatMap(({ args }) => args?.node ?? [])).size).toBe(6);
  });

  test.each([
    ["passes once it renews its Lease and is Ready", [], "passed"],
    ["does not go by a Ready that is left from before", [staleLease], "failed"],
    [
      "passes on a cluster that has no CNI",
      [
        n2Is({
          ready: { status: "False", message: "container runtime network not ready: NetworkReady=false" },
        }),
      ],
      "passed",
    ],
    ["fails while its runtime is down", [n2Is({ ready: RUNTIME_DOWN })], "failed"],
    ["does not count a new node of that name", [n2Is({ metadata: { uid: "another" } })], "failed"],
    ["is unknown while Leases cannot be read", [[heartbeats, denied]], "unknown"],
  ])("has a proof that %s", (_, after, result) => expect(proofAfter(stopped, after)).toBe(result));

  test("with an expired certificate is proved only by a new one", () => {
    const expired = [rke2(), certificateUntil(now - 1)];
    expect(proofAfter(expired, [certificateUntil(now - 1)])).toBe("failed");
    expect(proofAfter(expired, [])).toBe("passed");
  });
});

describe("a runtime that is down", () => {
  const down = [n2Is({ ready: RUNTIME_DOWN }), unitsAre({ containerd: STOPPED })];
  const firstStatus = (agoMs) =>
    n2Is({
      ready: {
        status: "False",
        lastTransitionTime: new Date(now - agoMs).toISOString(),
        message:
          "[container runtime status check may not have completed yet, PLEG is not healthy: pleg has yet to be successful]",
      },
    });
  table(down, [
    ["is started", [], "fault runtime-stopped; safe: start-unit containerd"],
    ["and still running is hung", [unitsAre()], "unsure runtime-hung"],
    [
      "by PLEG's account is not started",
      [n2Is({ ready: { status: "False", message: "PLEG is not healthy" } }), unitsAre()],
      "unsure pleg-unhealthy",
    ],
    ["is not what a kubelet's first status means", [firstStatus(5000), unitsAre()], "unsure for now"],
    ["is what that status means when it lasts", [firstStatus(60_000), unitsAre()], "unsure pleg-unhealthy"],
    [
      "and keeps exiting is not started",
      [unitsAre({ containerd: { restarts: 3 } }, { containerd: { restarts: 4 } })],
      "fault runtime-crash-looping",
    ],
    ["and masked is left alone", [unitsAre({ containerd: { ...STOPPED, loadState: "masked" } })], "expected"],
    [
      "under RKE2 does not get the host's containerd started",
      [n2Is({ ready: RUNTIME_DOWN, version: "v1.34.1+rke2r1" })],
      "unsure runtime-stopped",
    ],
    ["and out of reach is only likely stopped", [[units, noSsh]], "unsure runtime-stopped"],
    [
      "is not what a missing CNI means",
      [n2Is({ ready: { status: "False", message: "container runtime network not ready" } })],
      "",
    ],
  ]);

  test("is proved by a new pod", () => {
    expect(proofAfter(down, [[freshPod, present("198.19.2.7")]])).toBe("passed");
    expect(proofAfter(down, [[freshPod, failed("The pod did not start", "Look.")]])).toBe("unknown");
  });
});

describe("a node that says why it is NotReady", () => {
  const since = (ms) =>
    n2Is({
      ready: {
        status: "False",
        message: "the moon is full",
        lastTransitionTime: new Date(now - ms).toISOString(),
      },
    });
  table(
    [since(60_000)],
    [
      ["is a fault", [], "fault node-not-ready"],
      ["is one without SSH too", [[units, noSsh]], "fault node-not-ready"],
      ["gets time while its kubelet starts", [since(5000)], "unsure for now"],
    ],
  );
});

describe("a certificate request", () => {
  const request = (change?, requested?) => servingRequest("n2", "198.18.0.2", change, requested);
  const requests = (...list) => [certificateRequests, present(list)];
  const waiting = [requests(request()), [kubeletServes, present(false)]];
  const byHand = "fault csr-pending";
  const client = {
    signer: "kubernetes.io/kube-apiserver-client-kubelet",
    username: "system:bootstrap:abcdef",
  };
  const claimsN1 = node("n2");
  claimsN1.status.addresses.push({ type: "InternalIP", address: "198.18.0.1" });

  table(waiting, [
    [
      "that matches its node is offered for approval",
      [],
      "fault csr-pending; approve: approve-certificate csr-1",
    ],
    [
      "is the newest of several",
      [requests(request(), request({ name: "csr-2", createdAt: now }))],
      "fault csr-pending; approve: approve-certificate csr-2",
    ],
    [
      "that is seconds old is left to the approver",
      [requests(request({ createdAt: now - 5000 }))],
      "unsure for now",
    ],
    ["of a kubelet that still serves is only a warning", [[kubeletServes, present(true)]], ""],
    ["that a later one has settled is nothing", [requests(request(), request({ state: "issued" }))], ""],
    ["that was denied stays denied", [requests(request({ state: "refused" }))], ""],
    [
      "that is approved and unsigned blames the signer",
      [requests(request({ state: "unsigned" }))],
      "fault csr-unsigned",
    ],
    [
      "from someone who is no node is ignored",
      [requests(request({ username: "system:serviceaccount:a:b" }))],
      "",
    ],
    ["outside the nodes' group is not approved", [requests(request({ groups: [] }))], byHand],
    [
      "in another node's name is not approved",
      [requests(request({}, { commonNames: ["system:node:n1"] }))],
      byHand,
    ],
    [
      "with another organisation is not approved",
      [requests(request({}, { organizations: ["system:nodes", "system:masters"] }))],
      byHand,
    ],
    [
      "for client use is not approved",
      [requests(request({ usages: ["server auth", "client auth"] }))],
      byHand,
    ],
    [
      "with a foreign name is not approved",
      [requests(request({}, { dnsNames: ["kubernetes.default"] }))],
      byHand,
    ],
    [
      "for a neighbour's address is not approved",
      [[nodes, present([node("n1"), claimsN1])], requests(request({}, { addresses: ["198.18.0.1"] }))],
      byHand,
    ],
    ["with no names is not approved", [requests(request({}, { addresses: [] }))], byHand],
    [
      "with another extension is not approved",
      [requests(request({}, { extras: ["another extension"] }))],
      byHand,
    ],
    ["that cannot be decoded is not approved", [requests(request({ requested: null }))], byHand],
    [
      "of a joining machine is left to a person",
      [requests(servingRequest("n9", "", { ...client, groups: ["system:bootstrappers"] }))],
      byHand,
    ],
  ]);

  test("is proved once it is issued and the kubelet serves", () => {
    const issued = requests(request({ state: "issued" }));
    expect(proofAfter(waiting, [requests(request({ state: "unsigned" }))])).toBe("failed");
    expect(proofAfter(waiting, [issued, [kubeletServes, present(false)]])).toBe("failed");
    expect(proofAfter(waiting, [issued])).toBe("passed");
  });
});

describe("disk pressure", () => {
  const pressure = (status: string, ready = {}) =>
    n2Is({ ready, conditions: [{ type: "DiskPressure", status }] });
  const free = (amount: number) => [
    diskLevels,
    present([{ signal: "nodefs.available", free: amount, capacity: 100, threshold: 10 }]),
  ];
  const full = [pressure("True"), free(2), [reclaimable, present(["images", "journal"])]];
  const cleared = "fault disk-pressure; approve: reclaim-disk images, reclaim-disk journal";

  table(full, [
    ["is relieved after approval", [], cleared],
    ["is the kubelet's word even when its figures may not be read", [[diskLevels, denied]], cleared],
    [
      "uses only the tools that the node has",
      [[reclaimable, present(["journal"])]],
      "fault disk-pressure; approve: reclaim-disk journal",
    ],
    ["on a node out of reach is escalated", [[reclaimable, noSsh]], "fault disk-pressure"],
    ["that lingers after the disk has room deletes nothing", [free(40)], "unsure for now"],
    [
      "from before the kubelet stopped deletes nothing",
      [pressure("True", UNKNOWN), unitsAre({ kubelet: STOPPED })],
      "fault kubelet-stopped; safe: start-unit kubelet",
    ],
  ]);

  test("is proved only when the kubelet clears the condition", () => {
    expect(proofAfter(full, full)).toBe("failed");
    expect(proofAfter(full, [...full, free(40)])).toBe("unknown");
    expect(proofAfter(full, [pressure("False")])).toBe("passed");
  });
});

describe("the cloud provider's taint", () => {
  const spec = { taints: [{ key: "node.cloudprovider.kubernetes.io/uninitialized", effect: "NoSchedule" }] };
  table(
    [n2Is({ spec })],
    [
      ["that is hours old is escalated, and never removed", [], "fault cloud-taint-stuck"],
      ["is stuck whether or not pods may be listed", [[pods, denied]], "fault cloud-taint-stuck"],
      [
        "on a node that has just joined is expected",
        [n2Is({ spec, metadata: { creationTimestamp: "2026-01-01T11:59:40Z" } })],
        "expected for now",
      ],
    ],
  );

  test("on every node is one fault", () => {
    const { findings } = diagnose([[nodes, present(names.map((name) => node(name, { spec })))]]);
    expect(findings.filter(({ verdict }) => verdict === "fault")).toHaveLength(1);
  });
});

describe("a clock", () => {
  const off = (clockOffsetMs: number) => ({ clockOffsetMs });

  test("that is minutes behind is escalated for that node", () => {
    const { finding, plan } = diagnose([leases({ n2: off(-600_000) })]);
    expect(finding).toMatchObject({ cause: "clock-skew", subject: { name: "n2" } });
    expect(finding.summary).toContain("10m behind");
    expect(plan).toBeNull();
  });

  test("that is seconds off is only a warning", () => {
    const answers = [leases({ n2: off(12_000) })];
    expect(outcome(answers)).toBe("");
    expect(diagnose(answers).findings.flatMap(({ warnings = [] }) => warnings)).toEqual([
      expect.stringContaining("12s ahead"),
    ]);
  });

  test("that cannot be read is not called right", () => {
    const { findings } = diagnose([n2Is({ ready: UNKNOWN }), [clockOffset, noSsh]]);
    expect(findings.filter(({ playbook }) => playbook === "clock-skew")).toMatchObject([
      { verdict: "unsure", about: ["n2"] },
      { verdict: "healthy", about: ["n1", "n3"] },
    ]);
  });

  test("that most nodes disagree with is the API server's", () => {
    const { findings } = diagnose([leases({ n2: off(600_000), n3: off(601_000) })]);
    expect(findings.filter(({ verdict }) => verdict === "fault")).toMatchObject([
      { subject: { kind: "Cluster" } },
    ]);
  });
});
