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

const runbook = (name, actions, check) => ({
  name,
  title: "The node needs care",
  alert: { name },
  preconditions: [{ nodeLabel: { name, value: "needed" } }],
  actions,
  check: [check ?? { node: { condition: "Ready", status: "True" } }],
  risk: "safe",
});
const job = (...command) => ({
  runJob: { namespace: "default", image: toolboxImage, hostNetwork: true, command },
});
const runbooks = [
  runbook("evacuate", [{ drain: {} }]),
  runbook("mend", [{ cordon: {} }, job("sh", "-c", 'test "$NODE_NAME" = n1'), { uncordon: {} }]),
  runbook("botch", [{ cordon: {} }, job("false")]),
];

const webPods = async () =>
  (await lab.kube.list("/api/v1/namespaces/default/pods?labelSelector=app=web")).filter(isReady);
const isCordoned = async () => (await lab.kube.get(NODE)).spec.unschedulable === true;

async function trigger(name) {
  await lab.kube.patch(NODE, { metadata: { labels: { [name]: "needed" } } });
  return server.open({ cluster: "lab", kind: "node", name: "n1" }, name);
}

beforeAll(async () => {
  // The runbooks' pods use the host's network, so the node needs no more than a CNI config to be Ready.
  const cni = { cniVersion: "0.4.0", name: "none", plugins: [{ type: "loopback" }] };
  lab = await startLab({ nodes: 1 });
  await lab.node("n1").write("/etc/cni/net.d/10-none.conflist", JSON.stringify(cni));
  const labels = { app: "web" };
  const containers = [{ name: "main", image: toolboxImage, command: ["sleep", "3600"] }];
  const template = {
    metadata: { labels },
    spec: { hostNetwork: true, terminationGracePeriodSeconds: 0, containers },
  };
  const selector = { matchLabels: labels };
  await lab.kube.create({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "web" },
    spec: { selector, template },
  });
  await lab.kube.create({
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: { name: "web" },
    spec: { selector, minAvailable: 1 },
  });
  await until("the web pod to run", async () => (await webPods()).length === 1);

  server = await serve(lab, {
    cluster: { nodeAccess: { pods: false } },
    policy: { mode: "auto" },
    runbooks: runbooks.map((one) => lab.file(`${one.name}.yaml`, stringify(one))),
  });
});
afterAll(() => lab?.stop());

test("a Job runs once on the node, between a cordon and its lifting", async () => {
  const { id } = await trigger("mend");
  await server.waitFor("repaired", id);
  expect(await lab.kube.list("/apis/batch/v1/namespaces/default/jobs")).toMatchObject([
    { status: { succeeded: 1 } },
  ]);
  expect(await isCordoned()).toBe(false);
});

test("a Job that fails escalates, and its cordon is lifted", async () => {
  const { id } = await trigger("botch");
  expect((await server.waitFor("escalated", id)).summary).toMatch(
    /Job default\/kubemend-\w+ failed.*All that can be undone has been/,
  );
  expect(await isCordoned()).toBe(false);
});

test("a drain waits for a PodDisruptionBudget, and a cordon that someone else set stays", async () => {
  const [pod] = await webPods();
  const { id } = await trigger("evacuate");
  await expect
    .poll(async () => (await server.incident(id)).summary)
    .toContain("PodDisruptionBudget forbids evicting default/web-");
  expect(await webPods()).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);

  await lab.kube.patch(BUDGET, { spec: { minAvailable: 0 } });
  await server.waitFor("repaired", id);
  expect(await webPods()).toEqual([]);

  await lab.kubectl("uncordon", "n1");
  await lab.kubectl("cordon", "n1");
  const refused = await server.request("POST", `/api/v1/incidents/${id}/undo`, {});
  expect(refused).toMatchObject({
    status: 409,
    body: { detail: expect.stringContaining("Someone else has cordoned n1") },
  });
  expect(await isCordoned()).toBe(true);
});
