import { expect, onTestFinished, test, vi } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { alertLocator } from "../../../functions/ingest/alert-locator.ts";
import { sampleSignal } from "../../support/store-samples.ts";

function setUp() {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => vi.useRealTimers());
  const cluster = simulateCluster({ name: "prod", nodes: 10 });
  const requests = [];
  cluster.kube.before.push(async ({ verb, plural }) => void requests.push(`${verb} ${plural}`));
  const locator = alertLocator(fleetOf(cluster));
  return { cluster, requests, locate: (signals, wanted = () => false) => locator.locate(signals, wanted) };
}

test("10,000 alerts cost one list of nodes and a few look-ups of pods", async () => {
  const { requests, locate } = setUp();
  const ofPod = (index) => ({ labels: { namespace: "kube-system", pod: `calico-node-${index}` } });
  for (let batch = 0; batch < 20; batch++) {
    const signals = Array.from({ length: 500 }, (_, index) =>
      sampleSignal(`n${(index % 10) + 1}`, index % 50 ? {} : ofPod(batch * 500 + index)),
    );
    expect((await locate(signals)).every(({ opens }) => opens)).toBe(true);
  }
  expect(requests).toEqual(["list nodes", ...Array(10).fill("get pods")]);
});

test("finds a node that joined after the list was read", async () => {
  const { cluster, locate } = setUp();
  await locate([sampleSignal("n1")]);
  cluster.addNode();
  vi.advanceTimersByTime(1500);
  expect(await locate([sampleSignal("n11")])).toMatchObject([
    { target: { name: "n11", uid: expect.any(String) } },
  ]);
});

test("a resolved alert opens nothing, and one that a playbook wants does", async () => {
  const { locate } = setUp();
  const signals = [
    sampleSignal("n1", { status: "resolved" }),
    sampleSignal("x", { name: "QueueLong", summary: "", labels: {} }),
  ];
  expect(await locate(signals, ({ name }) => name === "QueueLong")).toMatchObject([
    { target: { name: "n1" }, opens: false },
    { target: { kind: "cluster" }, opens: true },
  ]);
});
