import { expect, onTestFinished, test } from "vitest";
import { OPEN_STATUSES } from "../../shared/domain/incident.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import { bundleScript } from "../support/engine/bundle.ts";
import { alertAbout } from "../support/engine/switches.ts";
import { createWorld, serveWorld } from "../support/engine/world.ts";
import { latch } from "../support/latch.ts";
import { startPostgres } from "./servers/postgres.ts";
import { startProgram } from "./servers/program.ts";
import { startRedis } from "./servers/redis.ts";

const TEN_MINUTES = 600_000;
const clusters = ["east", "west"];
const nodes = ["n1", "n2", "n3"];

test("three workers with doubled messages, wrong clocks and one freeze keep to the budgets, and repair each node once", {
  timeout: 240_000,
}, async () => {
  const [postgres, redis, script] = await Promise.all([
    startPostgres(),
    startRedis(),
    bundleScript("skewed-worker.ts"),
  ]);
  const world = createWorld({ clusters });
  const served = await serveWorld(world);
  const url = await postgres.newDatabase();
  const store = await openStore(url);
  const settings = {
    store: { url },
    queue: { url: redis.url },
    patrol: false,
    worker: { lease: "3s" },
    clusters: clusters.map((name) => ({ name })),
    policy: { mode: "auto", budget: { nodes: 2 } },
    fleetBudget: { nodes: 3 },
  };
  const workers = await Promise.all(
    [-TEN_MINUTES, 0, TEN_MINUTES].map((skewMs) =>
      startProgram(
        [process.execPath, script.file, JSON.stringify({ worldUrl: served.url, settings, skewMs })],
        (output) => output.includes("working"),
      ),
    ),
  );
  onTestFinished(async () => {
    await Promise.all(workers.map((worker) => worker.stop()));
    await store.close();
    await Promise.all([postgres.stop(), redis.stop()]);
    served.close();
    script.remove();
  });

  // As the world sees it, a node is under repair from its write until its traffic has been measured.
  const underRepair = new Set();
  const peaks = { fleet: 0, east: 0, west: 0 };
  const [thaw, budgetFull] = [latch(), latch()];
  let frozen;
  served.onCall = async (pid, call, cluster, name) => {
    if (call === "flows") await budgetFull.opened;
    if (call !== "write" || frozen) return;
    // The worst moment: its intent is on record, and its write is on the way.
    frozen = { pid: Number(pid), cluster, name };
    process.kill(frozen.pid, "SIGSTOP");
    await thaw.opened;
  };
  world.after = async (call, cluster, name) => {
    if (call === "flows") underRepair.delete(`${cluster}/${name}`);
    if (
      call !== "write" ||
      world.writes.at(-1) !== `${cluster}/${name}=on` ||
      world.writes.length === peaks.writes
    )
      return;
    peaks.writes = world.writes.length;
    underRepair.add(`${cluster}/${name}`);
    peaks.fleet = Math.max(peaks.fleet, underRepair.size);
    peaks[cluster] = Math.max(
      peaks[cluster],
      [...underRepair].filter((key) => key.startsWith(cluster)).length,
    );
  };

  for (const cluster of clusters) for (const node of nodes) world.set(node, "off", cluster);
  await store.accept(clusters.flatMap((cluster) => nodes.map((node) => alertAbout(node, { cluster }))));
  const statuses = async () =>
    (await store.findIncidents({ merged: false })).map(({ status }) => status).sort();
  const slowly = { timeout: 100_000, interval: 200 };

  // No proof comes back until every repair has asked for its place, so the budgets really are contended.
  await expect.poll(statuses, slowly).toEqual([...Array(3).fill("deferred"), ...Array(3).fill("verifying")]);
  budgetFull.open();
  await expect.poll(statuses, slowly).toEqual(Array(6).fill("repaired"));

  thaw.open();
  process.kill(frozen.pid, "SIGCONT");
  await expect
    .poll(
      () => served.calls.filter((call) => call === `write ${frozen.cluster} ${frozen.name}`).length,
      slowly,
    )
    .toBe(2);
  await expect
    .poll(
      async () => [world.pods.size, (await store.findIncidents({ statuses: OPEN_STATUSES })).length],
      slowly,
    )
    .toEqual([0, 0]);

  expect(world.writes.toSorted()).toEqual(
    clusters.flatMap((cluster) => nodes.map((node) => `${cluster}/${node}=on`)),
  );
  expect(peaks.fleet).toBe(3);
  expect(Math.max(peaks.east, peaks.west)).toBe(2);
  expect(await statuses()).toEqual(Array(6).fill("repaired"));
  expect((await store.audit.verify()).problems).toEqual([]);
});
