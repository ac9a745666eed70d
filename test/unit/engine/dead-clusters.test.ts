import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../../functions/hosts/server.ts";
import { localQueue } from "../../../queues/local.ts";
import { Config } from "../../../shared/config/schema.ts";
import { silentLog } from "../../../shared/log.ts";
import { auto, rig } from "../../support/engine/rig.ts";
import { alertAbout } from "../../support/engine/switches.ts";
import { serveFleet } from "../../support/served-fleet.ts";
import { sampleSignal } from "../../support/store-samples.ts";

const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 25 });

test("clusters that never answer hold up neither a repair nor a stop, and lose no alert", async () => {
  const fleet = await serveFleet({ dead: 3, live: 1 });
  onTestFinished(fleet.stop);
  // No request times out, so a worker that waited for one would wait for good.
  const config = Config.parse({
    listen: "127.0.0.1:0",
    store: { url: `sqlite:${join(fleet.folder, "store.db")}` },
    worker: { concurrency: 2 },
    policy: { mode: "auto" },
    clusters: fleet.entries({ requestTimeout: "1h" }),
  });
  const first = await serve(config, undefined, { log: silentLog });
  const alerts = (members) =>
    members.map(({ name }) => sampleSignal(name, { cluster: name, labels: { node: "n2" } }));
  await first.runtime.engineApi.accept(alerts(fleet.dead));
  await eventually(() => expect(fleet.dead.map(({ front }) => front.connections())).not.toContain(0));
  fleet.live[0].cluster.setVxlanEnabled(false);
  await first.runtime.engineApi.accept(alerts(fleet.live));
  await eventually(async () =>
    expect(await first.runtime.store.findIncidents({ statuses: ["repaired"] })).toHaveLength(1),
  );
  await first.stop();

  for (const { front } of fleet.dead) front.setAlive(true);
  const second = await serve(config, ["worker"], { log: silentLog });
  onTestFinished(second.stop);
  const clusters = fleet.dead.map(({ name }) => name);
  await eventually(async () =>
    expect(await second.runtime.store.findIncidents({ clusters })).toMatchObject(
      clusters.map(() => ({ status: "no-action", signalCount: 1 })),
    ),
  );
}, 90_000);

test("an endless chain of jobs that never wait lets a timer in", async () => {
  const [queue, job] = [localQueue(), { kind: "spin", id: "1" }];
  const giveUpAt = performance.now() + 20_000;
  let hasFired = false;
  const ended = new Promise((resolve) =>
    queue.consume(
      async () => (hasFired || performance.now() > giveUpAt ? resolve(hasFired) : queue.send(job, 0)),
      {
        concurrency: 2,
      },
    ),
  );
  await queue.send(job, 0);
  setTimeout(() => (hasFired = true), 20);
  expect(await ended).toBe(true);
  await queue.close();
});

test("a stop leaves a diagnosis of a silent cluster, and waits for a step that has begun", async () => {
  const contact = { silentSince: undefined, listeners: new Set() };
  const parts = { queue: localQueue(), contact };
  const self = await rig({ ...auto(), world: { clusters: ["prod", "edge"] }, parts });
  const hanging = new Map();
  self.world.before = async (call, cluster) => {
    if (call === (cluster === "prod" ? "write" : "read")) await new Promise((go) => hanging.set(cluster, go));
  };
  self.world.set("main", "off");
  await self.engine.startWorker();
  await self.engineApi.accept([alertAbout("n1"), alertAbout("n1", { cluster: "edge" })]);
  await eventually(() => expect(hanging.size).toBe(2));

  contact.silentSince = performance.now() - 60_000;
  const stopping = self.engine.stop();
  await eventually(async () =>
    expect(await self.due()).toContainEqual({ kind: "diagnose", id: "cluster/edge" }),
  );
  hanging.get("prod")();
  await stopping;
  const [repair] = await self.store.findIncidents({ clusters: ["prod"] });
  expect(repair.repair.steps).toMatchObject([{ state: "done" }]);
  expect(await self.store.findIncidents({ clusters: ["edge"] })).toMatchObject([{ status: "diagnosing" }]);
});

test("alerts from an outage are diagnosed when it ends, unless they have resolved", async () => {
  const self = await rig({ ...auto(), failingJobs: true });
  self.world.state.prod.down = true;
  await self.alert(["n1", "n2"]);
  await self.pass(60_000, 5000);
  await self.alert("n2", { status: "resolved" });
  expect(await self.statuses()).toEqual(["escalated"]);

  self.world.set("n1", "off");
  self.world.state.prod.down = false;
  await self.pass(2 * 60_000);
  expect(await self.incidents()).toMatchObject([
    { status: "escalated", signalCount: 2, waiting: false },
    { status: "repaired", signalCount: 1, target: { name: "n1" } },
  ]);
  expect(await self.store.jobs.due(Date.now() + 3_600_000, 10)).not.toContainEqual(
    expect.objectContaining({ job: { kind: "diagnose", id: "cluster/prod" } }),
  );
});

test("a locator that fails as an outage ends holds back only its own alerts", async () => {
  const failing = new Set();
  const locators = ["test", "other"].map((source) => ({
    sources: [source],
    async locate(signals) {
      if (failing.has(source)) throw new Error("It is down");
      return signals.map(({ labels }) => ({
        target: { cluster: "prod", kind: "node", name: labels.node },
        opens: true,
      }));
    },
  }));
  const self = await rig({ ...auto(), failingJobs: true, parts: { locators } });
  self.world.state.prod.down = true;
  await self.engineApi.accept([alertAbout("n1"), { ...alertAbout("n2"), source: "other" }]);
  await self.pass(60_000, 5000);
  expect(await self.statuses()).toEqual(["escalated"]);

  failing.add("other");
  self.world.set("n1", "off");
  self.world.state.prod.down = false;
  await self.pass(2 * 60_000);
  expect(await self.statuses()).toEqual(["escalated", "repaired"]);
});

test("the pages about a cluster that is down name it", async () => {
  const refuse = async () => Promise.reject(new Error("no answer"));
  const watchers = [async () => [{ name: "nodes/prod", cluster: "prod", everyMs: 60_000, poll: refuse }]];
  const self = await rig({ parts: { watchers }, failingJobs: true });
  self.world.state.prod.down = true;
  await self.store.jobs.wake({ kind: "clean-up", id: "session/prod" });
  await self.engine.poll();
  await self.engine.sweep();
  await self.pass(6 * 60_000);
  const pages = (await self.incidents()).map(
    ({ findings, target }) => `${findings[0].cause} ${target.cluster}`,
  );
  expect(pages).toEqual(["DeadLetter prod", "SourceSilent prod"]);
});
