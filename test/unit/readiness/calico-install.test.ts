import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { printed } from "../../../functions/demo/simulation/commands.ts";
import { daemonSet } from "../../../functions/demo/simulation/daemon-sets.ts";
import {
  installerParts,
  NO_NETWORK,
  putHostFiles,
  setCondition,
  strandCalicoNode,
  withoutNetwork,
} from "../../../functions/demo/simulation/install.ts";
import { hostTarget } from "../../../shared/domain/target.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { AGENTS, agent, forbid, unreachable } from "../calico/bench.ts";
import { ago, crashedAt, PULL_FAILS, setAgents } from "./arrange.ts";
import { benchAfter } from "./bench.ts";

const WRAPPER = "/usr/local/bin/calicoctl.sh";
const NONE = { cni: "none" };
const PARTIAL = "calico-install fault partial-install";

const remove =
  (plural, id) =>
  ({ objects }) =>
    objects.remove(plural, id);
const edit =
  (plural, id, patch) =>
  ({ objects }) =>
    objects.edit(plural, id, patch);
const put =
  (...items) =>
  ({ objects }) =>
    items.flat().map((item) => objects.put(item));
const agents = (container, options?) => (cluster) => setAgents(cluster, "calico-node", container, options);
const wrapper = (ageMs?) => (cluster) => putHostFiles(cluster, [WRAPPER], ageMs);
const noInformation = remove("clusterinformations", "default");
const noBinding = remove("clusterrolebindings", "calico-node");
const n2LacksNetwork = ({ objects }) => setCondition(objects, "n2", "Ready", NO_NETWORK);
const noVersion = edit("clusterinformations", "default", { spec: { calicoVersion: null } });
const noPool = remove("ippools", "default-pool");
const sandboxesFail = put({
  apiVersion: "v1",
  kind: "Event",
  metadata: { name: "sandbox", namespace: "web" },
  involvedObject: { kind: "Pod" },
  reason: "FailedCreatePodSandBox",
  message: 'plugin type="calico" failed (add)',
  lastTimestamp: ago(0),
});
const restartAll = ["restart-pod n1", "restart-pod n2", "restart-pod n3"];

describe("an abandoned install", () => {
  test.each([
    ["stopped after its tools", NONE, [withoutNetwork, wrapper()], /lacks CRDs/, ["set-files-aside n1"]],
    [
      "stopped among the CRDs",
      NONE,
      [withoutNetwork, put(installerParts.crds.slice(0, 2))],
      /lacks CRDs/,
      [],
    ],
    ["stopped before the DaemonSet", NONE, [withoutNetwork, put(installerParts.crds)], /lacks IP pool/, []],
    ["has no RBAC", {}, [strandCalicoNode, noBinding], /v3.22.1 .* lacks RBAC$/, []],
    [
      "has a binding to no role",
      {},
      [strandCalicoNode, remove("clusterroles", "calico-node")],
      /lacks RBAC$/,
      [],
    ],
    [
      "has no pool, which a restart would invent",
      {},
      [strandCalicoNode, remove("ippools", "default-pool")],
      /lacks IP pool$/,
      [],
    ],
    [
      "lacks a ConfigMap that its DaemonSet names",
      {},
      [agent({ envFrom: [{ configMapRef: { name: "endpoint" } }] }), agents(PULL_FAILS), withoutNetwork],
      /lacks ConfigMap endpoint$/,
      [],
    ],
    [
      "has pods that started before their RBAC",
      {},
      [strandCalicoNode, wrapper()],
      /never got through/,
      restartAll,
    ],
    [
      "has pods that last crashed before their RBAC",
      {},
      [strandCalicoNode, agents(crashedAt(ago(2 * HOUR)))],
      /never got/,
      restartAll,
    ],
    [
      "has pods that crashed since, and would again",
      {},
      [strandCalicoNode, agents(crashedAt(ago(MINUTE)))],
      /never got/,
      [],
    ],
    [
      "has pods whose image cannot be pulled",
      {},
      [strandCalicoNode, agents(PULL_FAILS), wrapper()],
      /never got/,
      [],
    ],
    ["has Ready pods and no ClusterInformation", {}, [noInformation], /never got/, ["restart-pod n1"]],
    ["has a ClusterInformation with no version", {}, [noVersion, withoutNetwork], /never got/, restartAll],
    ["has lost its pool, so pods get no sandbox", {}, [noPool, sandboxesFail], /lacks IP pool$/, []],
    [
      "has a wrapper that works, since ClusterInformation exists",
      {},
      [withoutNetwork, noBinding, agents(PULL_FAILS), wrapper()],
      /lacks RBAC$/,
      [],
    ],
  ])("that %s", async (_, options, changes, summary, expectedSteps) => {
    const { raised, finding, steps } = await benchAfter(changes, options).diagnose();
    expect({ raised, steps }).toEqual({ raised: [PARTIAL], steps: expectedSteps });
    expect(finding).toMatchObject({ summary: expect.stringMatching(summary), detail: { state: "partial" } });
    if (!steps[0]?.startsWith("restart")) expect(finding.instructions.join()).toContain("cluster.yml");
  });

  test("is proved mended only once pods reach each other", async () => {
    const bench = benchAfter(strandCalicoNode);
    const { finding, plan } = await bench.diagnose();
    expect(await bench.prove(finding)).toMatchObject({ result: "failed" });

    await bench.apply(plan.steps);
    expect(await bench.prove(finding)).toMatchObject({ result: "passed" });
    bench.cluster.setVxlanEnabled(false);
    expect(await bench.prove(finding)).toMatchObject({
      result: "failed",
      summary: expect.stringContaining("no answer"),
    });
  });

  test("is still named when no host can be probed", async () => {
    const { finding } = await benchAfter([strandCalicoNode, unreachable("n1", "n2", "n3")]).diagnose();
    expect(finding.table.rows).toContainEqual(["CNI config", "unknown", "no host could be asked"]);
    expect(finding).toMatchObject({
      verdict: "fault",
      warnings: [expect.stringContaining("ImagePullBackOff")],
    });
  });
});

describe("nothing is planned when", () => {
  const justNow = { metadata: { creationTimestamp: ago(10 * SECOND) } };
  const pulling = ({ objects }) =>
    objects.put({
      apiVersion: "v1",
      kind: "Event",
      metadata: { name: "pull", namespace: "kube-system" },
      involvedObject: { uid: objects.all("pods")[0].metadata.uid },
      reason: "Pulling",
    });
  const etcd = agent({ env: [{ name: "DATASTORE_TYPE", value: "etcdv3" }] });
  const noCrd = remove("customresourcedefinitions", "ipamblocks.crd.projectcalico.org");
  const cilium = put(daemonSet("cilium", { containers: [{ name: "cilium" }] }));

  test.each([
    ["the install is complete", {}, [], "healthy", /v3.22.1 is complete/],
    ["Calico is absent", NONE, [], "not-applicable", /absent/],
    [
      "a part was just made",
      {},
      [strandCalicoNode, edit("clusterrolebindings", "calico-node", justNow)],
      "unsure",
      /is installing/,
    ],
    ["the wrapper was just written", NONE, [withoutNetwork, wrapper(5 * SECOND)], "unsure", /is installing/],
    [
      "the pods are new",
      {},
      [strandCalicoNode, agents(PULL_FAILS, { createdMsAgo: SECOND })],
      "unsure",
      /is installing/,
    ],
    [
      "an image is still being pulled",
      {},
      [strandCalicoNode, agents({ state: { waiting: { reason: "ContainerCreating" } } }), pulling],
      "unsure",
      /is installing/,
    ],
    [
      "ClusterInformation may not be read",
      {},
      [strandCalicoNode, forbid("clusterinformations")],
      "unsure",
      /forbidden/,
    ],
    [
      "the bindings may not be read",
      {},
      [strandCalicoNode, forbid("clusterrolebindings")],
      "unsure",
      /forbidden/,
    ],
    [
      "the datastore is locked",
      {},
      [edit("clusterinformations", "default", { spec: { datastoreReady: false } })],
      "unsure",
      /locked/,
    ],
    ["Calico keeps its state in etcd, and runs", {}, [etcd, noInformation], "not-applicable", /etcd/],
    [
      "Calico keeps its state in etcd, and does not run",
      {},
      [etcd, noInformation, withoutNetwork],
      "unsure",
      /etcd/,
    ],
    [
      "one node cannot pull the image",
      {},
      [n2LacksNetwork, agents(PULL_FAILS, { on: "n2" })],
      "healthy",
      /another cause/,
    ],
    [
      "calico-node has started, and turned unready",
      {},
      [agents({ state: { running: {} } }, { createdMsAgo: SECOND })],
      "healthy",
      /complete/,
    ],
    ["Calico works, with RBAC and CRDs that are not seen", {}, [noBinding, noCrd], "healthy", /complete/],
    [
      "the same, and BGP keeps every pod unready",
      {},
      [noBinding, agents({ state: { running: {} } })],
      "healthy",
      /complete/,
    ],
    [
      "the same, and one node cannot pull",
      {},
      [noBinding, noCrd, n2LacksNetwork, agents(PULL_FAILS, { on: "n2" })],
      "healthy",
      /another cause/,
    ],
    ["pods start, with no pool and no version", {}, [noPool, noVersion], "healthy", /complete/],
    [
      "systemd runs calico-node",
      {},
      [remove("daemonsets", AGENTS), sandboxesFail],
      "not-applicable",
      /outside Kubernetes/,
    ],
    [
      "only leftovers remain beside Cilium",
      {},
      [remove("daemonsets", AGENTS), cilium],
      "not-applicable",
      /leftovers/,
    ],
    [
      "Calico only enforces policy, with no pool",
      {},
      [
        agent({ env: [{ name: "CALICO_NETWORKING_BACKEND", value: "none" }] }),
        remove("ippools", "default-pool"),
      ],
      "healthy",
      /complete/,
    ],
  ])("%s", async (_, options, changes, verdict, summary) => {
    const { of, plan } = await benchAfter(changes, options).diagnose();
    const finding = of("calico-install");
    expect({ finding, plan }).toMatchObject({
      finding: { verdict, summary: expect.stringMatching(summary) },
      plan: null,
    });
    expect(finding.lookAgainInMs !== undefined).toBe(finding.summary.includes("is installing"));
  });
});

describe("a configured manifest", () => {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-manifest-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const calico = (kind, name) => ({ apiVersion: "crd.projectcalico.org/v1", kind, metadata: { name } });
  const workload = (version) =>
    daemonSet("calico-node", { containers: [{ name: "calico-node", image: `calico/node:${version}` }] });
  const whole = [
    workload("v3.22.1"),
    calico("ClusterInformation", "default"),
    ...Object.values(installerParts).flat(),
  ];

  function benchWith(manifest, changes, options = {}) {
    const manifestFile = typeof manifest === "string" ? manifest : join(folder, "calico.yaml");
    if (manifest !== manifestFile)
      writeFileSync(manifestFile, manifest.map((object) => stringify(object)).join("---\n"));
    return benchAfter(changes, options, { settings: { "calico-install": { manifestFile } } });
  }

  test("supplies only what is missing, and never ClusterInformation", async () => {
    const bench = benchWith(whole, [strandCalicoNode, noBinding]);
    const { finding, plan, steps } = await bench.diagnose();
    expect({ steps, risk: plan.risk }).toEqual({
      steps: ["create-object ClusterRoleBinding/calico-node", ...restartAll],
      risk: "safe",
    });
    await bench.apply(plan.steps);
    expect(await bench.prove(finding)).toMatchObject({ result: "passed" });
  });

  test("needs approval where no version is known, and its CRDs are never undone", async () => {
    const { plan } = await benchWith(
      whole,
      [withoutNetwork, put(installerParts.crds.slice(1))],
      NONE,
    ).diagnose();
    expect(plan.risk).toBe("approve");
    expect([plan.steps[0], plan.steps.at(-1)]).toMatchObject([
      { object: { kind: "CustomResourceDefinition" }, undoable: false },
      { object: { kind: "DaemonSet" }, undoable: true },
    ]);
  });

  const secret = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "etcd", namespace: "kube-system" },
    data: { key: "aHVudGVyMg==" },
  };
  test.each([
    [
      "is for another version",
      [workload("v3.23.0"), ...installerParts.rbac],
      [],
      "for Calico v3.23.0, and the cluster has v3.22.1",
    ],
    ["lacks the missing part", [workload("v3.22.1")], [], "does not supply RBAC"],
    [
      "would leave Kubespray's pool to calico-node",
      whole,
      [remove("ippools", "default-pool")],
      "does not supply IP pool",
    ],
    ["holds a Secret", [...whole, secret], [], "holds Secret kube-system/etcd"],
    ["holds something else", [{ hello: "world" }], [], "object 1 lacks an apiVersion"],
    ["does not exist", join(folder, "missing.yaml"), [], "no such file"],
  ])("is not used when it %s", async (_, manifest, changes, reason) => {
    const { finding, plan, facts } = await benchWith(manifest, [
      strandCalicoNode,
      noBinding,
      ...changes,
    ]).diagnose();
    expect({ plan, first: finding.instructions[0] }).toEqual({
      plan: null,
      first: expect.stringContaining(reason),
    });
    expect(JSON.stringify(facts)).not.toContain(secret.data.key);
  });

  // Skipped when the folder of public data is not beside the checkout.
  const published = join(
    import.meta.dirname,
    "../../../../shared/data/crds/calico-v3.22.1/calico-vxlan.yaml",
  );
  test.skipIf(!existsSync(published))("may be Calico's own", async () => {
    const { steps, facts } = await benchWith(
      published,
      [withoutNetwork, put(installerParts.crds)],
      NONE,
    ).diagnose();
    expect(facts.find(({ kind }) => kind === "manifest-gaps").evidence.value.version).toBe("v3.22.1");
    expect(steps.slice(-2)).toEqual([
      "create-object DaemonSet/calico-node",
      "create-object Deployment/calico-kube-controllers",
    ]);
  });
});

describe("on a bare host", () => {
  const plugin = "/opt/cni/bin/calico";
  const cni = [
    plugin,
    "/etc/cni/net.d/10-calico.conflist",
    "/etc/cni/net.d/calico-kubeconfig",
    "/var/lib/calico/nodename",
  ];
  const fails = (stderr) => ({ exitCode: 1, stdout: "Client Version:    v3.24.5\n", stderr });
  const notFound = fails(
    "unable to retrieve Cluster Version or Type: resource does not exist: ClusterInformation(default)",
  );

  test.each([
    ["no file", [], HOUR, undefined, "", "not-applicable", { state: "absent" }],
    [
      "a wrapper that finds no ClusterInformation",
      [WRAPPER],
      HOUR,
      notFound,
      "",
      "fault",
      { state: "partial", version: "v3.24.5" },
    ],
    ["the same, a moment old", [WRAPPER], SECOND, notFound, "", "unsure", { state: "installing" }],
    [
      "every file, and no ClusterInformation",
      [WRAPPER, ...cni],
      HOUR,
      notFound,
      "",
      "fault",
      { state: "partial" },
    ],
    [
      "every file, and an API server that is down",
      [WRAPPER, ...cni],
      HOUR,
      fails("connection refused"),
      "",
      "healthy",
      { state: "complete" },
    ],
    [
      "every file, and a version",
      [WRAPPER, ...cni],
      HOUR,
      printed("Cluster Version:   v3.24.1\n"),
      "",
      "healthy",
      { version: "v3.24.1" },
    ],
    [
      "a plugin beside another CNI's config",
      [plugin],
      HOUR,
      undefined,
      "05-cilium.conflist\n",
      "not-applicable",
      undefined,
    ],
  ])("%s", async (_, files, ageMs, answer, configs, verdict, detail) => {
    const host = (cluster) => {
      putHostFiles(cluster, files, ageMs);
      cluster.commands.push(({ argv: [program] }) => ({ [WRAPPER]: answer, ls: printed(configs) })[program]);
    };
    const bench = benchAfter(host, NONE, { scene: { targets: [hostTarget("simulated", "198.18.9.9")] } });
    const { of, plan } = await bench.diagnose();
    expect({ ...of("calico-install"), plan }).toMatchObject({
      verdict,
      plan: null,
      ...(detail && { detail }),
    });
  });

  test("files that may not be read are not taken for missing", async () => {
    const refused = ({ commands }) =>
      commands.push(({ argv }) =>
        argv[0] === "stat" ? { exitCode: 1, stdout: "", stderr: "stat: Permission denied" } : undefined,
      );
    const { of } = await benchAfter(refused, NONE, {
      scene: { targets: [hostTarget("simulated", "198.18.9.9")] },
    }).diagnose();
    expect(of("calico-install")).toMatchObject({
      verdict: "unsure",
      remedy: expect.stringContaining("sudo"),
    });
  });
});
