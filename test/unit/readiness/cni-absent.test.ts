import { describe, expect, test } from "vitest";
import { daemonSet } from "../../../functions/demo/simulation/daemon-sets.ts";
import {
  installerParts,
  NO_NETWORK,
  setCondition,
  startedWith,
  withoutNetwork,
} from "../../../functions/demo/simulation/install.ts";
import { HOUR, MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { forbid, unreachable } from "../calico/bench.ts";
import { ago, failingCilium, kubeVip, lease, NO_CNI } from "./arrange.ts";
import { benchAfter } from "./bench.ts";

const EXPECTED = "cni-absent expected";

const rke2 =
  (...args) =>
  (cluster) =>
    startedWith(cluster, args);
const k3s =
  (...args) =>
  (cluster) =>
    startedWith(cluster, args, "k3s");
const none = rke2(...NO_CNI);
const annotate =
  (node, key, value) =>
  ({ objects }) =>
    objects.edit("nodes", node, { metadata: { annotations: { [`rke2.io/${key}`]: JSON.stringify(value) } } });
const aged =
  (ms) =>
  ({ objects }) =>
    objects.edit("nodes", "n1", { metadata: { creationTimestamp: ago(ms) } });
const n2 =
  (type, change) =>
  ({ objects }) =>
    setCondition(objects, "n2", type, change);
const diagnose = (changes, options = {}) => benchAfter(changes, { cni: "none", ...options }).diagnose();

describe("NotReady is expected, and nothing is planned, with", () => {
  const multus = ({ objects }) =>
    objects.put(
      daemonSet("rke2-multus", {
        containers: [],
        volumes: [{ name: "cni", hostPath: { path: "/etc/cni/net.d" } }],
      }),
    );

  test.each([
    ["--cni none", [none]],
    ["--cni=none", [rke2("--cni=none")]],
    ["--cni multus,none, and Multus running", [rke2("--cni", "multus,none"), multus]],
    ["--cni multus --cni none", [rke2("--cni", "multus", "--cni", "none")]],
    ["RKE2_CNI=none", [rke2(), annotate("n1", "node-env", { RKE2_CNI: "none" })]],
    ["the default CNI's chart disabled", [rke2("--disable", "rke2-ingress-nginx,rke2-canal")]],
    ["k3s without Flannel", [k3s("--flannel-backend", "none")]],
    [
      "three servers that agree",
      [none, ...["n2", "n3"].map((node) => annotate(node, "node-args", ["server", ...NO_CNI]))],
    ],
    ["hosts that cannot be probed", [none, unreachable("n1", "n2", "n3")]],
  ])("%s", async (_, changes) => {
    const { raised, plan, finding } = await diagnose(changes);
    expect({ raised, plan, about: finding.about }).toEqual({
      raised: [EXPECTED],
      plan: null,
      about: undefined,
    });
    expect(finding.lookAgainInMs).toBeGreaterThan(50 * MINUTE);
  });
});

test.each([
  ["no distribution chose anything", [withoutNetwork], ["cni-absent fault no-cni"]],
  [
    "the same, and no host can be probed",
    [withoutNetwork, unreachable("n1", "n2", "n3")],
    ["cni-absent fault no-cni"],
  ],
  ["no CNI has come for too long", [none, aged(2 * HOUR)], ["cni-absent fault cni-overdue"]],
  ["RKE2 is installing its own", [rke2()], ["cni-absent unsure"]],
  [
    "RKE2 never installed its own",
    [rke2("--cni", "cilium"), aged(HOUR)],
    ["cni-absent fault bundled-cni-missing"],
  ],
  [
    "an argument overrides RKE2_CNI",
    [rke2("--cni", "canal"), annotate("n1", "node-env", { RKE2_CNI: "none" })],
    ["cni-absent unsure"],
  ],
  [
    "another CNI's chart is disabled",
    [rke2("--cni", "cilium", "--disable", "rke2-canal")],
    ["cni-absent unsure"],
  ],
  ["k3s has Flannel on", [k3s(), aged(HOUR)], ["cni-absent fault bundled-cni-missing"]],
  ["the servers disagree", [none, annotate("n2", "node-args", ["server"])], ["cni-absent unsure"]],
  [
    "only an agent has the flag",
    [none, annotate("n1", "node-args", ["agent", ...NO_CNI])],
    ["cni-absent unsure"],
  ],
  [
    "the Leases may not be read",
    [none, forbid("/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases")],
    ["cni-absent unsure"],
  ],
  [
    "Cilium is starting",
    [none, (cluster) => failingCilium(cluster, { createdMsAgo: 5 * SECOND })],
    ["cni-agent unsure"],
  ],
  ["Cilium does not start", [none, aged(HOUR), failingCilium], ["cni-agent fault cni-not-starting"]],
  [
    "only some nodes got a CNI config",
    [none, n2("Ready", { status: "True", message: "" }), aged(HOUR)],
    ["cni-agent fault cni-not-starting"],
  ],
  [
    "Calico was begun",
    [none, ({ objects }) => objects.put(installerParts.crds[0])],
    ["calico-install fault partial-install"],
  ],
])("the same message is not expected when %s", async (_, changes, raised) => {
  expect(await diagnose(changes)).toMatchObject({ raised, plan: null });
});

test("the flag excuses nothing once the nodes are Ready", async () => {
  const { raised, of } = await benchAfter(annotate("n1", "node-args", ["server", ...NO_CNI])).diagnose();
  expect({ raised, verdict: of("cni-absent").verdict }).toEqual({ raised: [], verdict: "healthy" });
});

test.each([
  [
    "has another error too",
    n2("Ready", { message: `[PLEG is not healthy, ${NO_NETWORK.message}]` }),
    "fault",
  ],
  ["is short of memory", n2("MemoryPressure", { status: "True" }), "fault"],
  ["has missed a renewal", lease("kube-node-lease", "n2", 15 * SECOND), "unsure"],
  ["has a kubelet that fell silent", lease("kube-node-lease", "n2", 40 * SECOND), "healthy"],
  ["is lost", n2("Ready", { status: "Unknown" }), "healthy"],
])("a node that %s is not excused", async (_, change, verdict) => {
  const { findings } = await diagnose([none, change]);
  const own = findings.filter(({ playbook }) => playbook === "cni-absent");
  expect(Object.fromEntries(own.map(({ about, verdict }) => [about, verdict]))).toEqual({
    "n1,n3": "expected",
    n2: verdict,
  });
  expect(own.flatMap(({ cause }) => cause ?? [])).toEqual(verdict === "fault" ? ["node-unwell"] : []);
});

describe("kube-vip", () => {
  const noProxy = rke2(...NO_CNI, "--disable-kube-proxy", "true");
  const kubeconfig = { volumeMounts: [{ name: "kubeconfig", mountPath: "/etc/kubernetes/admin.conf" }] };

  test.each([
    ["is named when kube-proxy is disabled", [noProxy, kubeVip], "fault"],
    [
      "is named when its Lease has lapsed",
      [noProxy, kubeVip, lease("kube-system", "plndr-cp-lock", HOUR)],
      "fault",
    ],
    ["is fine with a kubeconfig", [noProxy, (cluster) => kubeVip(cluster, kubeconfig)], "healthy"],
    [
      "is fine while it holds its Lease",
      [noProxy, kubeVip, lease("kube-system", "plndr-cp-lock", 0)],
      "healthy",
    ],
    [
      "is fine with kube-proxy",
      [rke2(...NO_CNI, "--disable-kube-proxy", "false"), kubeVip],
      "not-applicable",
    ],
    ["is not blamed behind keepalived or a load balancer", [noProxy], "not-applicable"],
  ])("%s", async (_, changes, verdict) => {
    const { of, plan } = await diagnose(changes);
    expect({ verdict: of("kube-vip-down").verdict, plan }).toEqual({ verdict, plan: null });
  });
});
