import { describe, expect, test } from "vitest";
import { pingResult, printedJson } from "../../../functions/demo/simulation/commands.ts";
import { calicoVxlan } from "../../../functions/playbooks/faults/calico-vxlan/index.ts";
import { missing, present } from "../../../shared/domain/evidence.ts";
import { blockAffinities } from "../../../shared/domain/facts/calico.ts";
import { felixAgents } from "../../../shared/domain/facts/felix-agents.ts";
import {
  AGENTS,
  agent,
  benchFor,
  CALICO,
  forbid,
  hostLocalIpam,
  minimalImage,
  pool,
  unreachable,
  unready,
} from "./bench.ts";

const off = (cluster) => cluster.setVxlanEnabled(false);
const unset = (cluster) => cluster.setVxlanEnabled(null);
const calico = (version) => agent({ image: `quay.io/calico/node:${version}` });
const variable = (value, name = "FELIX_VXLANENABLED") => agent({ env: [{ name, value }] });
const felix =
  (name, spec, metadata = {}) =>
  (cluster) =>
    cluster.objects.put({
      apiVersion: CALICO,
      kind: "FelixConfiguration",
      metadata: { name, ...metadata },
      spec,
    });
const marked = (plural, id, metadata) => (cluster) => cluster.objects.edit(plural, id, { metadata });
const configMap = (data) => (cluster) =>
  cluster.objects.put({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "felix" },
    data,
  });
const fromKey = (name, key) => ({ name, valueFrom: { configMapKeyRef: { name: "felix", key } } });
const onDelete = (cluster) =>
  cluster.objects.edit("daemonsets", AGENTS, { spec: { updateStrategy: { type: "OnDelete" } } });
const noVersion = [calico("stable"), (cluster) => cluster.objects.remove("clusterinformations", "default")];

/** The simulated Felix knows fewer layers than the real one, so some rows say what the nodes show. */
const listing =
  (table, rows, ...nodes) =>
  (cluster) =>
    cluster.commands.push(({ host, argv }) =>
      argv.includes(table) && (nodes.length === 0 || nodes.includes(host.name))
        ? printedJson(rows)
        : undefined,
    );
const noDevice = (...nodes) => listing("link", [{ ifname: "eth0", mtu: 1500 }], ...nodes);
const device = listing("link", [{ ifname: "vxlan.calico", mtu: 1450, flags: ["UP"] }]);

function arranged(changes, options = {}, circumstances = {}) {
  const bench = benchFor(calicoVxlan, options, circumstances);
  for (const change of changes) change(bench.cluster);
  return bench;
}

describe("look-alikes change nothing", () => {
  const coveredFile = agent({ volumeMounts: [{ name: "config", mountPath: "/etc/calico" }] });
  const inSecret = agent({
    env: [{ name: "FELIX_VXLANENABLED", valueFrom: { secretKeyRef: { name: "s", key: "k" } } }],
  });
  const etcd = agent({ env: [{ name: "DATASTORE_TYPE", value: "etcdv3" }] });
  const noAnswers = (cluster) =>
    cluster.commands.push(({ argv }) => (argv[0] === "ping" ? pingResult(false) : undefined));
  const unusedPool = (cluster) =>
    cluster.objects.put({
      apiVersion: CALICO,
      kind: "IPPool",
      metadata: { name: "old" },
      spec: { cidr: "10.9.0.0/16", vxlanMode: "Always", disabled: true },
    });

  test.each([
    ["VXLAN is on", [], {}, "healthy", false],
    ["no Calico", [], { cni: "none" }, "not-applicable", false],
    ["an IPIP pool", [], { cni: "ipip" }, "not-applicable", false],
    ["an unencapsulated pool", [off, pool({ vxlanMode: null })], {}, "not-applicable", false],
    ["only an IPv6 pool has VXLAN", [off, pool({ cidr: "fd00::/64" })], {}, "not-applicable", false],
    ["an unused VXLAN pool beside IPIP", [unusedPool], { cni: "ipip" }, "not-applicable", false],
    ["Canal", [off, variable("k8s,canal", "CLUSTER_TYPE")], {}, "not-applicable", false],
    ["one node", [off], { nodes: 1 }, "not-applicable", false],
    ["unset on v3.23", [unset, calico("v3.23.0")], {}, "healthy", false],
    ["the environment overrules a false", [off, variable("Yes", "felix_VxlanEnabled")], {}, "healthy", false],
    [
      "none overrules a false, and acts as unset",
      [off, calico("v3.28.0"), variable("none")],
      {},
      "healthy",
      false,
    ],
    [
      "a selector before v3.32",
      [felix("workers", { nodeSelector: "all()", vxlanEnabled: false })],
      {},
      "healthy",
      false,
    ],
    ["on, and the device is missing", [noDevice()], {}, "healthy", false],
    ["on, and traffic is dead", [noAnswers], {}, "healthy", false],
    ["unset, no version, and the device exists", [unset, ...noVersion, device], {}, "healthy", true],
    ["a volume covers felix.cfg, and the device exists", [coveredFile], {}, "healthy", true],
    ["a volume covers felix.cfg, and there is no device", [off, coveredFile], {}, "unsure", true],
    ["the value is in a Secret, and there is no device", [off, inSecret], {}, "unsure", true],
    ["off, and the device is still there", [off, device], {}, "unsure", true],
    ["RBAC hides the pools", [off, forbid("ippools")], {}, "unsure", false],
    ["RBAC hides the FelixConfigurations", [off, forbid("felixconfigurations")], {}, "unsure", false],
    ["RBAC hides the pods", [off, forbid("pods")], {}, "unsure", false],
    ["no probe pod starts", [off, unreachable("n1", "n2", "n3")], {}, "unsure", true],
    ["etcd holds the pools, and traffic flows", [etcd], {}, "healthy", true],
    ["etcd holds the pools, and traffic is dead", [etcd, off], {}, "unsure", true],
  ])("%s", async (_, changes, options, verdict, probesNodes) => {
    const bench = arranged(changes, options);
    expect(await bench.diagnose()).toMatchObject({ finding: { verdict }, plan: null });
    expect(bench.cluster.commandLog.length > 0).toBe(probesNodes);
  });

  test("a cause that no probe confirms is named as likely, with the change", async () => {
    const { finding } = await arranged([off, unreachable("n1", "n2", "n3")]).diagnose();
    expect(finding).toMatchObject({
      cause: "vxlan-disabled",
      subject: { name: "default" },
      remedy: "Set nodeAccess.image.",
    });
    expect(finding.instructions).toEqual([
      `kubectl patch felixconfigurations.crd.projectcalico.org default --type merge -p '{"spec":{"vxlanEnabled":true}}'`,
    ]);
  });

  test("a rollout that is still to reach a pod is waited for", async () => {
    const bench = arranged([variable("false"), onDelete, variable("true")]);
    // Straight into the store, so that the simulated controller does not finish the rollout.
    bench.objects.find("daemonsets", AGENTS).spec.updateStrategy.type = "RollingUpdate";
    expect((await bench.diagnose()).finding).toMatchObject({ verdict: "unsure", lookAgainInMs: 30_000 });
  });
});

describe("the change goes where the setting is", () => {
  const PATCH_DEFAULT = ["patch felixconfigurations/default"];
  const specs = ({ objects }) =>
    ["felixconfigurations", "daemonsets"].flatMap((plural) => objects.all(plural).map(({ spec }) => spec));

  test.each([
    ["false in default", [off], PATCH_DEFAULT],
    ["false in default, on a Calico that would follow the pools", [off, calico("v3.32.1")], PATCH_DEFAULT],
    ["unset before v3.23", [unset], PATCH_DEFAULT],
    ["unset with no version, where the device decides", [unset, ...noVersion], PATCH_DEFAULT],
    ["no spec at all", [felix("default", undefined)], PATCH_DEFAULT],
    ["an empty variable is skipped", [off, variable("")], PATCH_DEFAULT],
    [
      "no default",
      [({ objects }) => objects.remove("felixconfigurations", "default")],
      ["create felixconfigurations/default"],
    ],
    ["one node's own", [felix("node.n2", { vxlanEnabled: false })], ["patch felixconfigurations/node.n2"]],
    [
      "default and one node's own",
      [off, felix("node.n2", { vxlanEnabled: false })],
      [...PATCH_DEFAULT, "patch felixconfigurations/node.n2"],
    ],
    ["the environment", [variable("false")], ["patch daemonsets/calico-node"]],
    [
      "the environment, in other letters",
      [variable("N", "Felix_VXLANEnabled")],
      ["patch daemonsets/calico-node"],
    ],
    ["an invalid variable before v3.23", [variable("on")], ["patch daemonsets/calico-node"]],
  ])("%s: repaired, proved and undone exactly", async (_, changes, writes) => {
    const bench = arranged(changes);
    const before = structuredClone(specs(bench));
    const { finding, plan } = await bench.diagnose();
    expect(finding).toMatchObject({ verdict: "fault", cause: "vxlan-disabled" });
    expect(plan).toMatchObject({ risk: "safe", ends: "repaired" });
    expect(bench.cluster.network.podTrafficFlows()).toBe(false);
    expect((await bench.prove(finding)).result).toBe("failed");

    await bench.apply(plan.steps);
    expect(bench.cluster.kube.writes).toEqual(writes);
    expect(bench.cluster.network.podTrafficFlows()).toBe(true);
    const proof = await bench.prove(finding);
    expect(proof.result).toBe("passed");
    expect(proof.paths).toHaveLength(6);

    await bench.undo(plan.steps);
    expect(specs(bench)).toEqual(before);
  });

  test("of several matching selectors only the oldest counts", async () => {
    const older = { creationTimestamp: "2025-01-01T00:00:00Z" };
    const selector = "!has(node-role.kubernetes.io/control-plane) && kubernetes.io/hostname in {'n1', 'n3'}";
    const bench = arranged([
      calico("v3.32.0"),
      felix("a-newer", { nodeSelector: "all()", vxlanEnabled: true }),
      felix("z-older", { nodeSelector: selector, vxlanEnabled: false }, older),
      noDevice("n3"),
    ]);
    const { finding } = await bench.diagnose();
    expect(finding).toMatchObject({
      subject: { name: "z-older" },
      summary: expect.stringContaining("off on n3,"),
    });
  });

  test.each([
    ["valueFrom", { env: [fromKey("FELIX_VXLANENABLED", "VXLANENABLED")] }],
    ["envFrom", { envFrom: [{ prefix: "FELIX_", configMapRef: { name: "felix" } }] }],
  ])("a ConfigMap behind %s is changed, and the pods are rolled", async (_, container) => {
    const bench = arranged([
      configMap({ VXLANENABLED: "false", password: "hunter2" }),
      agent(container),
      noDevice(),
    ]);
    const { finding, plan, facts } = await bench.diagnose();
    expect(finding.subject).toMatchObject({ kind: "ConfigMap", name: "felix" });
    expect(JSON.stringify(facts)).not.toContain("hunter2");

    const before = structuredClone(specs(bench));
    await bench.apply(plan.steps);
    expect(bench.cluster.kube.writes).toEqual(["patch configmaps/felix", "patch daemonsets/calico-node"]);
    expect(bench.objects.find("configmaps", "kube-system/felix").data.VXLANENABLED).toBe("true");
    await bench.undo(plan.steps);
    expect(specs(bench)).toEqual(before);
  });

  test("one node that cannot be probed does not hold the repair back", async () => {
    const { finding, plan } = await arranged([off, unreachable("n1")]).diagnose();
    expect(finding).toMatchObject({
      verdict: "fault",
      warnings: [expect.stringContaining("ImagePullBackOff")],
    });
    expect(plan.steps).toHaveLength(1);
  });

  test("a patrol finds one wrong node among a thousand, and probes only that", async () => {
    const bench = arranged(
      [felix("node.n777", { vxlanEnabled: false })],
      { nodes: 1000 },
      { scene: { thorough: false } },
    );
    const { finding, plan } = await bench.diagnose();
    expect(finding.subject.name).toBe("node.n777");
    expect(bench.cluster.probePods.started).toEqual(["workbench/n777/host-network"]);
    expect(bench.cluster.kube.requests).toBeLessThan(10);
    await bench.apply(plan.steps);
    expect((await bench.prove(finding)).result).toBe("passed");
  });
});

describe("untidy clusters", () => {
  const profile = { image: "calico/node@sha256:0", variables: [], blindSpots: [] };
  const pending = ["n1", "n2", "n3"].map((node) => ({ node, ready: false }));

  test.each([
    ["host-local IPAM", [hostLocalIpam], []],
    ["no BlockAffinity CRD", [], [[blockAffinities, missing()]]],
    ["RBAC hides the blocks", [forbid("blockaffinities")], []],
    ["an image with only ip and ping", [minimalImage], []],
    ["no calico-node pod", [], [[felixAgents, present({ template: profile, groups: [] })]]],
    [
      "calico-node pods that are Pending",
      [],
      [[felixAgents, present({ template: profile, groups: [{ profile, agents: pending }] })]],
    ],
    ["no DaemonSet", [], [[felixAgents, missing()]]],
  ])("with %s, it is still found, repaired and proved", async (_, changes, answers) => {
    const bench = arranged([unset, ...changes], {}, { answers });
    const { finding, plan } = await bench.diagnose();
    expect(finding.evidence.join(" ")).toMatch(/v3.22.1 takes that as off.*default gateway/);
    await bench.apply(plan.steps);
    expect((await bench.prove(finding)).result).toBe("passed");
    listing("route", [])(bench.cluster);
    expect((await bench.prove(finding)).result).not.toBe("passed");
  });
});

describe("owners", () => {
  const release = { "meta.helm.sh/release-name": "calico", "meta.helm.sh/release-namespace": "tigera" };
  const flux = {
    "kustomize.toolkit.fluxcd.io/name": "cni",
    "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
  };

  test.each([
    ["the values of the Helm release tigera/calico", { annotations: release }],
    [
      "the Argo CD application cni",
      { annotations: { "argocd.argoproj.io/tracking-id": "cni:crd/Felix:/default" } },
    ],
    ["the Flux Kustomization flux-system/cni", { labels: flux, annotations: release }],
  ])("the change belongs in %s, and the stop-gap needs approval", async (source, metadata) => {
    const { finding, plan } = await arranged([
      off,
      marked("felixconfigurations", "default", metadata),
    ]).diagnose();
    expect(finding.instructions.join(" ")).toContain(
      `${source}, make FelixConfiguration default have spec.vxlanEnabled: true`,
    );
    expect(plan).toMatchObject({ risk: "approve", ends: "mitigated", once: true });
  });

  test("the operator's name among the field managers is no reason to hold back", async () => {
    const managedFields = [{ manager: "operator", time: "2026-01-01T00:00:00Z" }];
    const { finding, plan } = await arranged([
      off,
      marked("felixconfigurations", "default", { managedFields }),
    ]).diagnose();
    expect(plan.risk).toBe("safe");
    expect(finding.lastChange.by).toBe("operator");
  });

  const installation = {
    apiVersion: "operator.tigera.io/v1",
    kind: "Installation",
    name: "default",
    uid: "u",
    controller: true,
  };
  const sharedKey = agent({
    env: [fromKey("FELIX_VXLANENABLED", "flag"), fromKey("FELIX_IPV6SUPPORT", "flag")],
  });
  const overrides = Array.from({ length: 11 }, (_, index) =>
    felix(`node.n${index + 1}`, { vxlanEnabled: false }),
  );

  test.each([
    [
      "a controller owns the DaemonSet",
      [variable("false"), marked("daemonsets", AGENTS, { ownerReferences: [installation] })],
      "In Installation default",
    ],
    ["pods are replaced only by hand", [variable("false"), onDelete], "delete pod -l k8s-app=calico-node"],
    [
      "the key feeds another variable too",
      [configMap({ flag: "false" }), sharedKey, noDevice()],
      "also sets FELIX_IPV6SUPPORT",
    ],
    ["many nodes have overrides of their own", overrides, "11 objects turn VXLAN off"],
  ])("escalates with the change when %s", async (_, changes, words) => {
    const { finding, plan } = await arranged(changes, { nodes: 12 }).diagnose();
    expect(finding.verdict).toBe("fault");
    expect(finding.instructions.join("\n")).toContain(words);
    expect(plan).toBeNull();
  });
});

describe("the proof", () => {
  const viaPeers = [1, 2, 3].map((number) => ({
    dst: `10.128.${number}.0/26`,
    gateway: `198.18.0.1${number}`,
    dev: "eth0",
  }));
  const oneWay = (cluster) =>
    cluster.commands.push(({ host, argv }) =>
      argv[0] === "ping" && host.name === "n3" ? pingResult(false) : undefined,
    );
  const rolling = ({ objects }) => {
    objects.find("daemonsets", AGENTS).status.updatedNumberScheduled = 1;
  };

  test.each([
    ["a device has not come", [noDevice("n2")], { result: "failed", summary: "n2 has no vxlan.calico yet" }],
    [
      "the device is down",
      [listing("link", [{ ifname: "vxlan.calico", mtu: 1450 }], "n2")],
      { result: "failed" },
    ],
    ["the tunnel address is missing", [listing("addr", [], "n2")], { result: "failed" }],
    ["blocks go over the NIC under Always", [listing("route", viaPeers)], { result: "failed" }],
    [
      "blocks go over the NIC under CrossSubnet",
      [listing("route", viaPeers), pool({ vxlanMode: "CrossSubnet" })],
      { result: "passed" },
    ],
    [
      "pods of one node get no answer",
      [oneWay],
      { result: "failed", summary: expect.stringContaining("n3 → n1") },
    ],
    ["a node cannot be probed", [unreachable("n2")], { result: "unknown" }],
    ["the API does not answer", [forbid("nodes")], { result: "unknown" }],
    [
      "only one agent is ready",
      [unready("calico-node", "n1"), unready("calico-node", "n2")],
      { result: "unknown" },
    ],
    [
      "the rollout is under way",
      [rolling],
      { result: "unknown", summary: expect.stringContaining("1 of 3 pods") },
    ],
    ["the owner has reverted it", [variable("false")], { result: "failed", final: true }],
  ])("when %s", async (_, changes, expected) => {
    const bench = arranged([variable("false")]);
    const { finding, plan } = await bench.diagnose();
    await bench.apply(plan.steps);
    for (const change of changes) change(bench.cluster);
    expect(await bench.prove(finding)).toMatchObject(expected);
  });
});
