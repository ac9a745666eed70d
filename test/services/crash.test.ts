import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Config } from "../../shared/config/schema.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import { bareEngine } from "../support/engine/bare-engine.ts";
import { bundleScript } from "../support/engine/bundle.ts";
import { alertAbout } from "../support/engine/switches.ts";
import { createWorld, serveWorld } from "../support/engine/world.ts";

let script;
beforeAll(async () => {
  script = await bundleScript("crashing-process.ts");
});
afterAll(() => script.remove());

const DAY_MS = 24 * 3600_000;

/** One life that ends at the boundary, and one after the restart. Undefined once there are no more boundaries. */
async function crashAt(dieAt, { name, playbook, severed }) {
  const world = createWorld();
  world.set("n1", "off");
  world.state.prod.severed = severed;
  const served = await serveWorld(world);
  const storeUrl = `sqlite:${join(script.folder, `${name}-${dieAt}.db`)}`;
  const settings = {
    patrol: false,
    clusters: [{ name: "prod" }],
    policy: { mode: "auto", playbooks: { "node-switch": playbook } },
  };
  let aheadMs = 0;
  const store = await openStore(storeUrl, { clock: () => Date.now() + aheadMs });
  try {
    await store.accept([alertAbout("n1")]);
    const argv = [script.file, JSON.stringify({ storeUrl, worldUrl: served.url, settings, dieAt })];
    const [code, signal] = await once(spawn(process.execPath, argv, { stdio: "inherit" }), "exit");
    if (signal !== "SIGKILL") return void expect(code).toBe(0);

    // The restart. Its clock is past the dead process's leases, and past any time that it had skipped to.
    const engine = bareEngine({ config: Config.parse(settings), store, world });
    for (aheadMs = 5 * 60_000; aheadMs < DAY_MS; aheadMs += 30_000) {
      const [next] = await store.jobs.due(Number.MAX_SAFE_INTEGER, 1);
      if (!next) break;
      await engine.run(next.job);
    }
    expect((await store.audit.verify()).problems).toEqual([]);
    return { dieAt, world, incidents: await store.findIncidents({}) };
  } finally {
    served.close();
    await store.close();
  }
}

async function crashEverywhere(scenario) {
  const runs = [];
  for (let dieAt = 1; ; dieAt += 2) {
    const pair = await Promise.all([crashAt(dieAt, scenario), crashAt(dieAt + 1, scenario)]);
    runs.push(...pair.filter(Boolean));
    if (!pair[1]) return runs;
  }
}

test("a repair with a step that is unsafe to repeat survives a kill at every boundary", {
  timeout: 300_000,
}, async () => {
  const runs = await crashEverywhere({ name: "reboot", playbook: { reboot: true }, severed: false });
  expect(runs.length).toBeGreaterThan(25);
  for (const { dieAt, world, incidents } of runs) {
    const at = `killed at boundary ${dieAt}`;
    expect(incidents, at).toHaveLength(1);
    expect(world.writes, at).toEqual(["prod/n1=on"]);
    expect(world.pods, at).toEqual(new Set());
    const [{ status, summary }] = incidents;
    if (status === "repaired") expect(world.reboots, at).toEqual(["prod/n1"]);
    else {
      expect([status, summary], at).toEqual(["escalated", expect.stringContaining("not safe to repeat")]);
      expect(world.reboots.length, at).toBeLessThanOrEqual(1);
    }
  }
  // Only between the reboot's intent and its outcome can nobody tell: two boundaries on each side of the call.
  const unknown = runs.filter(({ incidents }) => incidents[0].status === "escalated");
  expect(unknown.map(({ world }) => world.reboots.length)).toEqual([0, 0, 1, 1]);
});

test("the undo of a repair that did not work survives a kill at every boundary", {
  timeout: 300_000,
}, async () => {
  const runs = await crashEverywhere({ name: "undo", playbook: { proofTimeMs: 0 }, severed: true });
  expect(runs.length).toBeGreaterThan(25);
  for (const { dieAt, world, incidents } of runs) {
    const at = `killed at boundary ${dieAt}`;
    expect(incidents, at).toMatchObject([
      { status: "escalated", summary: expect.stringContaining("did not work") },
    ]);
    expect(world.writes, at).toEqual(["prod/n1=on", "prod/n1=off"]);
    expect(world.pods, at).toEqual(new Set());
  }
});
