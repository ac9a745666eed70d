import { describe, expect, test } from "vitest";
import { handsOffStandDown } from "../../../functions/playbooks/stand-downs/hands-off.ts";
import { readMember } from "../../../functions/probes/etcd.ts";
import { findHost } from "../../../functions/probes/server-host.ts";
import { exitCodeFor } from "../../../functions/terminal/exit.ts";
import { controlPlaneGuard } from "../../../functions/worker/guards/control-plane.ts";
import { surveyCluster } from "../../../functions/worker/guards/stand-downs.ts";
import { gate } from "../../../functions/worker/incidents/gate.ts";
import { failed, present } from "../../../shared/domain/evidence.ts";
import {
  apiCounters,
  apiVersion,
  closedPorts,
  endpointTrouble,
  partLog,
  serverCertificates,
  serverState,
  webhooks,
} from "../../../shared/domain/facts/control-plane.ts";
import { etcdContents, etcdElections, etcdMember } from "../../../shared/domain/facts/etcd.ts";
import { folderEntries, hostFiles } from "../../../shared/domain/facts/install.ts";
import { heartbeats } from "../../../shared/domain/facts/leases.ts";
import { kubeletCallError } from "../../../shared/domain/facts/node-health.ts";
import { deployments, logTail } from "../../../shared/domain/facts/settings.ts";
import { daemonSets, events } from "../../../shared/domain/facts/workloads.ts";
import { Failure } from "../../../shared/domain/failure.ts";
import { need } from "../../../shared/domain/inquiry.ts";
import { rulesOut } from "../../../shared/domain/ruled-out.ts";
import { HANDS_OFF } from "../../../shared/domain/stand-down.ts";
import { DAY, MINUTE } from "../../../shared/domain/time.ts";
import {
  alerted,
  apiDown,
  certificates,
  GIB,
  health,
  kubeletAt,
  lasting,
  lastSeen,
  leases,
  MIB,
  manifest,
  members,
  metricsApi,
  NAMES,
  onHost,
  PARTS,
  plane,
  room,
  servers,
  stopped,
  unreadable,
} from "../../support/control-plane-scenes.ts";
import { edits, mix, reads } from "../../support/network-scenes.ts";
import { alarmsIn, benchWithAll, diagnoseWithAll } from "../../support/test-fault.ts";

const diagnose = (...pieces) => diagnoseWithAll(mix(plane, ...pieces));
const noHosts = unreadable(serverState, etcdMember, serverCertificates, partLog);

/** It is the only thing that the diagnosis raises. */
async function only(cause, ...pieces) {
  const { findings, finding, plan } = await diagnose(...pieces);
  expect(alarmsIn(findings)).toHaveLength(1);
  expect(finding).toMatchObject({ verdict: "fault", cause });
  return {
    ...finding,
    plan,
    steps: plan?.steps.map(({ action, node }) => `${action} ${node}`),
    told: finding.instructions?.join("\n"),
  };
}

test("a healthy control plane raises nothing, and no host is asked", async () => {
  const asked = [];
  const spy = {
    answers: [serverState, etcdMember, serverCertificates, apiCounters, apiVersion].map((fact) => [
      fact,
      () => void asked.push(fact.kind),
    ]),
  };
  expect([alarmsIn((await diagnose(spy)).findings), asked]).toEqual([[], []]);
});

describe("a full etcd", () => {
  const full = (more = () => ({})) =>
    mix(
      leases(() => 3 * MINUTE),
      members((node) => ({ alarms: ["NOSPACE"], sizeBytes: 2 * GIB, inUseBytes: 2 * GIB, ...more(node) })),
      live(200 * MIB),
    );
  const live = (bytes) =>
    reads(etcdContents, { keys: 9000, bytes, largest: [{ prefix: "/registry/events/", bytes }] });

  test("is one fault, and its plan takes the leader last", async () => {
    const { steps, plan } = await only("etcd-no-space", full());
    expect(steps).toEqual([
      "snapshot-etcd n2",
      "compact-etcd n2",
      ...["n2", "n3", "n1"].map((name) => `defragment-etcd ${name}`),
      "disarm-etcd n2",
    ]);
    expect(plan).toMatchObject({
      risk: "approve",
      cautions: expect.arrayContaining([expect.stringContaining("free about 1.8 GiB")]),
    });
  });

  test.each([
    ["its live keys fill it", live(1.7 * GIB), "too close to the quota"],
    ["its live keys cannot be counted", unreadable(etcdContents), "SSH is not set up"],
    ["a snapshot would fill the disk", room(6 * GIB), "A snapshot needs 2 GiB"],
    ["it has no gateway", full(() => ({ members: undefined })), "no JSON gateway"],
    [
      "only the API server's log can be read",
      mix(noHosts, reads(logTail, ["etcdserver: mvcc: database space exceeded"])),
      "Set nodeAccess.ssh",
    ],
  ])("gets no plan when %s", async (_, change, said) =>
    expect(await only("etcd-no-space", full(), change)).toMatchObject({
      plan: null,
      told: expect.stringContaining(said),
    }),
  );

  test("gets no plan while a member is down", async () => {
    const { claims } = await diagnose(
      full((node) => (node === "n3" ? { up: false, said: "" } : { peers: [] })),
    );
    expect(claims.map(({ finding, plan }) => [finding.cause, plan])).toEqual([
      ["etcd-member-down", null],
      ["etcd-no-space", null],
    ]);
  });

  test("is proved repaired only once the alarm is off and Leases are written", async () => {
    const { finding } = await diagnose(full());
    const results = [];
    for (const now of [full(), leases(() => 3 * MINUTE), {}])
      results.push((await (await benchWithAll(mix(plane, now))).prove(finding)).result);
    expect(results).toEqual(["failed", "failed", "passed"]);
  });

  test("is not a corrupt one", async () =>
    expect(
      (
        await only(
          "etcd-corrupt",
          full(() => ({ alarms: ["NOSPACE", "CORRUPT"] })),
        )
      ).plan,
    ).toBeNull());

  test("writes that stop for no known reason still blame no kubelet", () =>
    only(
      "api-server-failing",
      leases(() => 3 * MINUTE),
      noHosts,
    ));
});

test("an election that passes, and leader changes of long ago, are no fault", async () => {
  const passing = members((_, again) => ({ hasLeader: again, leaderChanges: 30 }));
  expect((await diagnose(passing, alerted("etcdNoLeader"))).claims).toEqual([]);
  const old = mix(
    members(() => ({ leaderChanges: 30 })),
    reads(etcdElections, Array(5).fill(Date.now() - DAY)),
  );
  expect((await diagnose(old, alerted("etcdHighNumberOfLeaderChanges"))).claims).toEqual([]);
});

test("a lost quorum gives each member's own reason", async () => {
  const { summary, evidence } = await only(
    "etcd-quorum-lost",
    apiDown(),
    members((node) => (node === "n1" ? { hasLeader: false, peers: [] } : { up: false, said: "" })),
    stopped("etcd", ["n2", "n3"]),
    reads(partLog, ({ server: { node } }) =>
      node === "n1" ? [] : [`flag provided but not defined: -${node}`],
    ),
  );
  expect(summary).toMatch(/is down on n2 and n3$/);
  expect(evidence.join()).toMatch(/not defined: -n2.*not defined: -n3/);
});

test("of several members that seem slow, the slowest is named", async () => {
  const none = { all: 0, bad: 0 };
  const slow = members((node, again) => {
    const roundTrips = again ? { all: 20, bad: node === "n3" ? 20 : 10 } : none;
    return { slow: { fsyncs: none, commits: none, roundTrips } };
  });
  const { summary } = await only("etcd-slow-peers", slow, alerted("etcdMemberCommunicationSlow"));
  expect(summary).toContain("on n3, 20 of 20");
});

test.each([
  "etcdMembersDown",
  "etcdHighFsyncDurations",
  "etcdDatabaseQuotaLowSpace",
  "KubeSchedulerInstanceUnreachable",
  "KubeAPIInstanceUnreachable",
])("%s is not ruled out by hosts that cannot be read", async (name) =>
  expect((await diagnose(noHosts, alerted(name))).finding.verdict).toBe("unsure"),
);

describe("static pods", () => {
  const gone = (name) => ({ arrange: ({ objects }) => objects.remove("pods", `kube-system/${name}`) });

  test("a crashing scheduler is named with its line, from the API alone", async () => {
    const containerStatuses = [
      { name: "kube-scheduler", restartCount: 5, state: { waiting: { reason: "CrashLoopBackOff" } } },
    ];
    const crashing = edits("pods", "kube-system/kube-scheduler-n2", {
      status: { conditions: [], containerStatuses },
    });
    expect(
      await only(
        "scheduler-down",
        crashing,
        noHosts,
        reads(logTail, ["Error: unknown flag: --leader-elcet"]),
      ),
    ).toMatchObject({
      subject: { name: "n2" },
      error: { line: "Error: unknown flag: --leader-elcet" },
    });
  });

  test.each([
    [{ missing: true }, "is missing"],
    [{ flaw: "it is not valid YAML at line 9" }, "has a broken manifest"],
  ])("a manifest with %o", async (more, said) => {
    const state = stopped("kube-scheduler", ["n2"], { manifest: manifest("kube-scheduler", more) });
    expect((await only("scheduler-down", gone("kube-scheduler-n2"), state)).summary).toContain(said);
  });

  test("a mirror pod that is gone while the process runs is no fault", async () =>
    expect(alarmsIn((await diagnose(gone("kube-scheduler-n2"))).findings)).toEqual([]));

  test("a node that is labelled for etcd alone is not expected to run the rest", async () => {
    const labels = { "node-role.kubernetes.io/control-plane": null, "node-role.kubernetes.io/etcd": "true" };
    const etcdOnly = mix(edits("nodes", "n2", { metadata: { labels } }), gone("kube-scheduler-n2"));
    const { claims } = await diagnose(
      etcdOnly,
      stopped("kube-scheduler", ["n2"]),
      alerted("KubeSchedulerDown"),
    );
    expect(claims).toEqual([]);
  });

  test("a leader Lease that nobody renews is a fault, with no way to the hosts", () =>
    only(
      "scheduler-down",
      leases((name) => (name === "kube-scheduler" ? MINUTE : 1000)),
      noHosts,
    ));

  test("one API server of three is found by its Lease", async () => {
    const silent = leases((name) => (name === "apiserver-n2" ? MINUTE : 1000));
    expect((await only("api-server-down", silent, noHosts)).about).toEqual(["n2"]);
  });

  test("a running part whose metrics are on the loopback address is said to be so", async () => {
    const { findings } = await diagnose(
      servers(() => ({ localMetrics: true })),
      alerted("KubeSchedulerInstanceUnreachable"),
    );
    expect(findings.find(({ playbook }) => playbook === "scheduler-down").warnings[0]).toContain(
      "--bind-address",
    );
  });
});

test("the API server's own error is a fault with its line", async () => {
  const line = "[-]kms-providers failed: reason withheld";
  expect((await only("api-server-failing", health({ state: "failing", said: [line] }))).error.line).toBe(
    line,
  );
});

test("an aggregated API gets two minutes to start", async () => {
  const { claims, finding } = await diagnose(metricsApi(false, MINUTE));
  expect([claims, finding]).toMatchObject([[], { verdict: "unsure", lookAgainInMs: MINUTE }]);
  await only("aggregated-api-down", metricsApi(false, 3 * MINUTE));
});

test.each([
  ["v1.35.0", ["version-skew"]],
  ["v1.30.9", ["version-skew"]],
  ["v1.31.0", []],
])("a kubelet of %s beside API servers of 1.34", async (version, causes) =>
  expect((await diagnose(kubeletAt("n2", version))).claims.map(({ finding }) => finding.cause)).toEqual(
    causes,
  ),
);

describe("webhooks", () => {
  const message =
    'Error creating: Internal error occurred: failed calling webhook "pods.example.com": no endpoints available for service "policy"';
  const hook = {
    kind: "ValidatingWebhookConfiguration",
    configuration: "policy",
    name: "pods.example.com",
    failsClosed: true,
  };
  const refusing = (name) =>
    mix(
      reads(webhooks, [hook]),
      reads(deployments, [
        {
          metadata: { name, namespace: "kube-system", uid: name },
          spec: { selector: { matchLabels: { app: name } }, template: {} },
          status: {
            readyReplicas: name === "coredns" ? 1 : 0,
            conditions: [{ type: "ReplicaFailure", status: "True", message }],
          },
        },
      ]),
    );
  const dns = refusing("coredns");

  test("one that blocks an add-on is named, and does not explain the network's faults", async () =>
    expect((await only("system-pod-failing", refusing("dashboard"))).summary).toContain("pods.example.com"));

  test("one that blocks the CNI's pods is a deadlock", async () => {
    const set = (await (await benchWithAll(plane)).ask(need(daemonSets())))[0];
    const short = reads(daemonSets, [{ ...set, status: { ...set.status, currentNumberScheduled: 0 } }]);
    const refused = reads(events, ({ fieldSelector }) =>
      fieldSelector === "reason=FailedCreate" ? [{ involvedObject: { uid: set.metadata.uid }, message }] : [],
    );
    expect((await only("webhook-deadlock", short, refused, reads(webhooks, [hook]))).told).toContain(
      "kubectl edit validatingwebhookconfiguration policy",
    );
  });
  test("one that blocks DNS is named, also without the right to list webhooks", () =>
    only("webhook-blocks-pods", dns, unreadable(webhooks)));
  test.each([[[]], [[{ ...hook, failsClosed: false }]]])(
    "an old refusal is no fault once the webhooks are %j",
    async (now) => expect((await diagnose(dns, reads(webhooks, now))).claims).toEqual([]),
  );
});

describe("one host", () => {
  const host = onHost("198.18.0.11");
  const shellWith = (answer) => ({
    run: async (command) =>
      command.parse({ exitCode: 0, stdout: "", stderr: "", ...answer(command.argv("")) }),
  });

  test("a member that is down says nothing of the quorum", async () => {
    const down = mix(
      members(() => ({ up: false, said: "" })),
      stopped("etcd", ["198.18.0.11"]),
    );
    const { claims } = await diagnose(host, down);
    expect(claims.map(({ finding }) => finding.cause)).toEqual(["etcd-member-down"]);
  });

  test("a server that cannot be read, and has nothing of Calico, exits 3", async () => {
    const files = reads(hostFiles, ({ paths }) =>
      paths.filter((path) => path.endsWith("apiserver.crt")).map((path) => ({ path, ageMs: 1 })),
    );
    const { findings } = await diagnose(host, files, noHosts, reads(folderEntries, []));
    expect([alarmsIn(findings), exitCodeFor(findings)]).toEqual([[], 3]);
  });

  test.each(["k3s", "rke2"])("a server of %s runs an API server only if it has started one", async (name) => {
    const runsApi = async (...files) => {
      const stdout = files.map((file) => `1_/var/lib/rancher/${name}/server/${file}`).join("\n");
      return (await findHost(shellWith(() => ({ stdout })))).runsApi;
    };
    const etcdOnly = ["db/etcd/member", "tls/serving-kube-apiserver.crt"];
    expect([await runsApi(...etcdOnly), await runsApi(...etcdOnly, "tls/temporary-certs")]).toEqual([
      false,
      true,
    ]);
  });

  test("an etcd that runs without a metrics port is not down", async () => {
    const read = (process) =>
      readMember(
        shellWith(([program]) =>
          program === "ps" ? { stdout: `1 9 7 systemd\n2 9 7 ${process}` } : { exitCode: 7 },
        ),
        { metrics: (path) => [path], portIsAssumed: true },
      );
    await expect(read("etcd")).rejects.toThrow(Failure);
    expect(await read("sshd")).toMatchObject({ up: false });
  });
});

describe("with the API server down", () => {
  const untrusted = servers(undefined, () => ({ trusted: false }));
  const expired = mix(
    apiDown({ certificate: lasting(-3) }),
    untrusted,
    certificates(() => lasting(-3)),
  );

  test("an expired certificate is named by file and holder, and renewed one node at a time over SSH", async () => {
    const { summary, steps, plan } = await only("certificate-expired", expired);
    expect(summary).toMatch(
      /of kube-apiserver in \/etc\/kubernetes\/pki\/apiserver.crt on n\d expired 3d ago/,
    );
    expect(steps).toEqual(
      ["renew", "reload"].flatMap((verb) => NAMES.map((name) => `${verb}-certificates ${name}`)),
    );
    expect(plan).toMatchObject({
      withoutApi: true,
      steps: { 0: { input: { server: { address: "198.18.0.11" } } } },
    });
    expect(plan.cautions[0]).toMatch(/could not be checked: .*hands-off.*kured/);
  });

  test.each([
    ["no host can be reached", noHosts, "kubeadm certs renew all"],
    [
      "the authority's key is elsewhere",
      certificates(() => ({ ...lasting(-3), renewAs: undefined })),
      "kubeadm cannot sign",
    ],
    [
      "it is the authority's own",
      certificates(() => ({ ...lasting(-3), holder: "authority" })),
      "cannot be renewed in place",
    ],
    ["the nodes were hands-off", lastSeen({ [HANDS_OFF]: "true" }), "had the annotation"],
    [
      "it is RKE2's",
      certificates(() => ({ ...lasting(-3), renewAs: undefined }), "rke2"),
      "rke2 certificate rotate",
    ],
    [
      "it is k3s's",
      certificates(() => ({ ...lasting(-3), renewAs: undefined }), "k3s"),
      "k3s certificate rotate",
    ],
  ])("it gives the commands, and no plan, when %s", async (_, change, said) =>
    expect(await only("certificate-expired", expired, change)).toMatchObject({
      plan: null,
      told: expect.stringContaining(said),
    }),
  );

  test("the renewal is proved only once the servers show the new certificates", async () => {
    const { finding } = await diagnose(expired);
    const results = [];
    for (const now of [expired, untrusted, health({ certificate: lasting(-3) }), {}])
      results.push((await (await benchWithAll(mix(plane, now))).prove(finding)).result);
    expect(results).toEqual(["failed", "failed", "failed", "passed"]);
  });

  test("its plan needs approval even where the policy approves all", async () => {
    const { plan, findings } = await diagnose(expired);
    const policy = { playbook: () => ({ mode: "auto", enabled: true, autoApprove: true }) };
    const incident = { findings, approval: null, held: false, repair: null, reviewOf: null };
    expect(gate(incident, plan, policy, 0)[0].status).toBe("awaiting-approval");
    expect(gate(incident, { ...plan, withoutApi: undefined }, policy, 0)).toBeUndefined();
  });

  test("the guards read the servers over SSH, and only such a plan passes a stand-down that cannot tell", async () => {
    const n2Down = members((node) => (node === "n2" ? { up: false, said: "" } : {}));
    const { ask } = await benchWithAll(mix(plane, apiDown(), n2Down));
    const write = { class: "repair", node: "n1", disruptive: true };
    const survey = (plan) =>
      ask(
        surveyCluster([handsOffStandDown], write, { plan, remaining: [], nodes: ["n1"], scene: { now: 1 } }),
      );
    expect((await survey({})).waitsFor).toContain("cannot tell");
    const { availability } = await survey({ withoutApi: true });
    const hold = (node) =>
      controlPlaneGuard({
        incident: { target: {} },
        write: { ...write, node },
        availability,
        open: [],
        taken: [],
      });
    expect([hold("n1").waitsFor, hold("n2")]).toEqual([expect.stringContaining("quorum needs 2"), undefined]);
  });

  test("a stopped kubelet is started, which takes no node out", async () => {
    const units = [{ name: "kubelet", state: "stopped" }];
    const { claims } = await diagnose(apiDown(), stopped("kube-apiserver", ["n1"], { units }));
    expect(claims.map(({ plan }) => plan)).toMatchObject([
      {
        risk: "approve",
        withoutApi: true,
        steps: [{ action: "start-unit", input: { address: "198.18.0.11" } }],
      },
    ]);
    expect(claims[0].plan.steps[0].disruptive).toBeFalsy();
  });

  test("a dead shared address is a fault only if the servers do not reach it either", async () => {
    await only("api-address-down", apiDown(), reads(endpointTrouble, "curl: (7) Failed to connect"));
    const { claims, findings } = await diagnose(apiDown(), reads(endpointTrouble, null));
    const open = findings.filter(({ verdict, explainedBy }) => verdict === "unsure" && !explainedBy);
    expect([claims, open, exitCodeFor(findings)]).toMatchObject([[], [{ playbook: "api-server-down" }], 3]);
  });

  test("firewalld is named from the host alone, unless another zone may admit the port", async () => {
    const closed = (everywhere) =>
      mix(
        onHost("198.18.0.11"),
        members((node) => ({ id: `n${node.at(-1)}` })),
        reads(closedPorts, { zone: "public", inZone: [6443, 10250], everywhere }),
      );
    const causes = async (piece) => (await diagnose(piece)).claims.map(({ finding }) => finding.cause);
    expect([await causes(closed([6443, 10250])), await causes(closed([]))]).toEqual([
      ["api-server-firewalled"],
      [],
    ]);
  });
});

test.each([
  ["no host may be read", noHosts, true],
  [
    "the hosts time out",
    { answers: [[etcdMember, { ...failed("Time-out", "Retry."), transient: true }]] },
    false,
  ],
])(
  "the end of its symptom ends a fault of etcd only if that is all there is to see: %s",
  async (_, hosts, ends) => {
    const { findings } = await diagnose(hosts, {
      scene: { thorough: false, unresolved: { "etcd-down": [] } },
    });
    expect(rulesOut(findings.find(({ playbook }) => playbook === "etcd-down"))).toBe(ends);
  },
);

test("a late Lease that ends while it is watched is a fault", async () => {
  const ageing = ({ namespace }, { key }) => {
    const silentMs = 12_000 + Number(/\+(\d+)ms/.exec(key)?.[1] ?? 0);
    return namespace === "kube-system"
      ? present([{ name: "kube-scheduler", durationMs: 15_000, silentMs }])
      : undefined;
  };
  const { findings } = await diagnose({ answers: [[heartbeats, ageing]] });
  expect(findings.find(({ playbook }) => playbook === "scheduler-down").summary).toBe(
    "No kube-scheduler leads",
  );
});

test("a member whose Node has been deleted is still found", async () => {
  const deleted = {
    arrange({ objects }) {
      objects.remove("nodes", "n3");
      for (const part of PARTS) objects.remove("pods", `kube-system/${part}-n3`);
    },
  };
  const gone = members((node) => (node.startsWith("n") ? { peers: ["n1", "n2"] } : { up: false, said: "" }));
  const { findings } = await diagnose(deleted, gone);
  expect(findings.find(({ cause }) => cause === "etcd-member-down").summary).toContain("its Node is gone");
});

test("a static pod that is being replaced is judged by what it says once it has run", async () => {
  const log = ({ of }, again) => (of === "kube-scheduler" && again ? ["Error: unknown flag: --port"] : []);
  const { summary } = await only(
    "scheduler-down",
    leases((name) => (name === "kube-scheduler" ? 3 * MINUTE : 1000)),
    stopped("kube-scheduler", NAMES),
    reads(logTail, []),
    reads(partLog, log),
  );
  expect(summary).toContain("the flag --port");
});

test.each([
  [
    '"kube-system/kube-scheduler-n1" podUID="9b3c5e1f0a7d4c2b8e6f1a3d5c7b9e0f"',
    "the name of its image is not valid",
  ],
  ['"kube-system/kube-scheduler-extra" podUID="9b3c5e1f-0a7d-4c2b-8e6f-1a3d5c7b9e0f"', "the flag --port"],
])("a static pod has an old log, and the kubelet cannot start %s", async (pod, said) => {
  const refusal = `E1231 06:44:00.277138 558 pod_workers.go:1324] "Error syncing pod, skipping" err="failed to StartContainer with InvalidImageName: invalid reference format" pod=${pod}`;
  const { summary } = await only(
    "scheduler-down",
    leases((name) => (name === "kube-scheduler" ? 3 * MINUTE : 1000)),
    stopped("kube-scheduler", NAMES),
    reads(logTail, []),
    reads(partLog, ({ of }) => (of.unit ? [refusal] : ["Error: unknown flag: --port"])),
  );
  expect(summary).toContain(said);
});

test.each([
  [12_000, 40_000, "fault"],
  [12_000, 1000, "healthy"],
  [120_000, 1000, "healthy"],
])("a leader's Lease has been silent for %i ms, and later for %i ms", async (firstMs, laterMs, verdict) => {
  const late = (name, again) => (name === "kube-scheduler" ? (again ? laterMs : firstMs) : 1000);
  const { findings } = await diagnose(leases(late));
  expect(findings.find(({ playbook }) => playbook === "scheduler-down").verdict).toBe(verdict);
});

test.each([
  ["has crashed again since", 2000, "fault"],
  ["has lasted", MINUTE, "healthy"],
])("a part that was down runs at the next looks, and %s", async (_, ageMs, verdict) => {
  const [[fact, down]] = stopped("kube-scheduler", NAMES).answers;
  const [[, up]] = servers(() => ({ process: { ageMs } })).answers;
  const flapping = { answers: [[fact, (args, read) => (read.after ? up : down)(args, read)]] };
  const asked = { scene: { requested: ["scheduler-down"] } };
  const { findings } = await diagnose(flapping, asked, reads(partLog, ["Error: something new"]));
  expect(findings.find(({ playbook }) => playbook === "scheduler-down").verdict).toBe(verdict);
});

test.each([
  "etcd-down",
  "etcd-no-space",
  "etcd-slow",
  "infrastructure-lost",
  "vm-powered-off",
  "kubelet-calls-fail",
])("a patrol rules out an unresolved fault of %s, although no symptom is left", async (name) => {
  const patrol = { scene: { thorough: false, unresolved: { [name]: ["n2"] } } };
  const { findings } = await diagnose(patrol, reads(kubeletCallError, null));
  const own = findings.filter(({ playbook }) => playbook === name);
  expect(own.filter((one) => !rulesOut(one))).toEqual([]);
  expect(own).not.toEqual([]);
});
