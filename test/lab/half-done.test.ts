// A plan is stopped half-way in every way that a person can stop it, with a real PodDisruptionBudget and a real Job.
import { afterAll, beforeAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { toolboxImage } from "./harness/image.ts";
import { isReady } from "./harness/kube.ts";
import { serve } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { until } from "./harness/process.ts";

const NODE = "/api/v1/nodes/n1";
const BUDGET = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web";

let lab;
let server;
let runbooks;

const job = (namespace) => ({
  runJob: {
    namespace,
    image: toolboxImage,
    hostNetwork: true,
    command: ["sh", "-c", "trap exit TERM; sleep 600 & wait"],
  },
});
const ACTIONS = {
  evacuate: [{ drain: {} }, { uncordon: {} }],
  linger: [{ cordon: {} }, job("default"), { uncordon: {} }],
  barred: [{ drain: {} }, job("strict"), { uncordon: {} }],
};

const isCordoned = async () => (await lab.kube.get(NODE)).spec.unschedulable === true;
const podsOf = (selector) => lab.kube.list(`/api/v1/namespaces/default/pods?labelSelector=${selector}`);
const start = (policy) =>
  serve(lab, { cluster: { nodeAccess: { pods: false } }, policy: { mode: "auto", ...policy }, runbooks });
const run = (name, on = server) => on.open({ cluster: "lab", kind: "node", name: "n1" }, name);

async function blockedDrain(on = server) {
  const { id } = await run("evacuate", on);
  await expect.poll(async () => (await on.incident(id)).summary).toContain("PodDisruptionBudget forbids");
  expect(await isCordoned()).toBe(true);
  return id;
}

beforeAll(async () => {
  // The pods use the host's network, so the node needs no more than a CNI config to be Ready.
  const cni = { cniVersion: "0.4.0", name: "none", plugins: [{ type: "loopback" }] };
  lab = await startLab({ nodes: 1 });
  await lab.node("n1").write("/etc/cni/net.d/10-none.conflist", JSON.stringify(cni));
  const labels = { app: "web" };
  const selector = { matchLabels: labels };
  const containers = [{ name: "main", image: toolboxImage, command: ["sleep", "3600"] }];
  const template = {
    metadata: { labels },
    spec: { hostNetwork: true, terminationGracePeriodSeconds: 0, containers },
  };
  for (const object of [
    {
      apiVersion: "v1",
      kind: "Namespace",
      metadata: { name: "strict", labels: { "pod-security.kubernetes.io/enforce": "baseline" } },
    },
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "web" }, spec: { selector, template } },
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "web" },
      spec: { selector, minAvailable: 1 },
    },
  ])
    await lab.kube.create(object);
  await lab.kube.patch(NODE, { metadata: { labels: { care: "needed" } } });
  await until("the web pod to run", async () => (await podsOf("app=web")).some(isReady));

  runbooks = Object.entries(ACTIONS).map(([name, actions]) => {
    const conditions = {
      preconditions: [{ nodeLabel: { name: "care", value: "needed" } }],
      check: [{ node: { condition: "Ready", status: "True" } }],
    };
    return lab.file(
      `${name}.yaml`,
      stringify({
        name,
        title: "The node needs care",
        alert: { name },
        actions,
        risk: "safe",
        ...conditions,
      }),
    );
  });
  server = await start();
});
afterAll(() => lab?.stop());

test("a Job that admission would refuse is found out before the node is cordoned", async () => {
  const { id } = await run("barred");
  expect((await server.waitFor("escalated", id)).summary).toMatch(
    /dry run.*violates PodSecurity.*Nothing was changed/,
  );
  expect((await server.journal(id)).map(({ type }) => type)).not.toContain("step-intent");
});

test("after a blocked drain is rejected, the node is schedulable", async () => {
  const id = await blockedDrain();
  expect((await server.cli("status")).stdout).toContain("The cordon on n1");
  expect((await server.cli("reject", id)).code).toBe(0);
  await server.waitFor("undone", id);
  expect(await isCordoned()).toBe(false);
  expect((await server.request("GET", "/api/v1/status")).body.clusters[0].leftovers).toEqual([]);
});

test("after a blocked drain is cancelled, the node is schedulable", async () => {
  const id = await blockedDrain();
  const { code, stdout } = await server.cli("cancel", id, "--reason", "not during the sale", "--wait");
  expect([code, stdout]).toEqual([
    0,
    expect.stringMatching(/undone: Cancelled by operator.*not\s+during\s+the\s+sale/s),
  ]);
  expect(await isCordoned()).toBe(false);
});

test("cancel stops a running Job before it gives the node back", async () => {
  const { id } = await run("linger");
  await expect.poll(async () => (await podsOf("job-name")).filter(isReady)).toHaveLength(1);
  await server.request("POST", `/api/v1/incidents/${id}/cancel`, {});
  await expect.poll(isCordoned).toBe(false);
  expect(await podsOf("job-name")).toEqual([]);
  await server.waitFor("undone", id);
  const types = (await server.journal(id)).map(({ type }) => type);
  expect(types.filter((type) => /stopped|undo-/.test(type))).toEqual([
    "step-stopped",
    "undo-intent",
    "undo-done",
  ]);
});

test("a blocked drain that is paused gives the node back at its deadline, and calls a person", async () => {
  const hasty = await start({ planTimeout: "30s" });
  const id = await blockedDrain(hasty);
  await hasty.request("POST", "/api/v1/pause", {});
  expect((await hasty.waitFor("escalated", id)).summary).toMatch(/ran out of time.*paused repairs/);
  expect(await isCordoned()).toBe(false);
  await hasty.stop();
});

test("a blocked drain goes on after its process is killed", async () => {
  const id = await blockedDrain();
  await server.stop("SIGKILL");
  await server.start();
  expect(await isCordoned()).toBe(true);
  const [{ metadata }] = await podsOf("app=web");
  await lab.kube.patch(BUDGET, { spec: { minAvailable: 0 } });
  await server.waitFor("repaired", id);
  expect((await podsOf("app=web")).map((pod) => pod.metadata.uid)).not.toContain(metadata.uid);
  expect(await isCordoned()).toBe(false);
});
