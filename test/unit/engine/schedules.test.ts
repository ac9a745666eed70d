import fc from "fast-check";
import { expect, test } from "vitest";
import { Config } from "../../../shared/config/schema.ts";
import { isOpen } from "../../../shared/domain/incident.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { bareEngine } from "../../support/engine/bare-engine.ts";
import { alertAbout, alwaysHolds, nodeSwitch } from "../../support/engine/switches.ts";
import { createWorld } from "../../support/engine/world.ts";

const clusters = ["east", "west"];
const nodes = ["n1", "n2", "n3"];
const targets = clusters.flatMap((cluster) => nodes.map((node) => ({ cluster, node })));
const budgets = { cluster: 2, fleet: 3 };
const config = Config.parse({
  patrol: false,
  // Long enough never to be renewed here, so a worker that is not served is one that is frozen.
  worker: { lease: "10m" },
  clusters: clusters.map((name) => ({ name })),
  policy: {
    mode: "auto",
    budget: { nodes: budgets.cluster },
    proofPatience: "100d",
    planTimeout: "100d",
    playbooks: { "node-switch": { reboot: true } },
  },
  fleetBudget: { nodes: budgets.fleet },
});

const move = fc.oneof(
  { weight: 12, arbitrary: fc.record({ serve: fc.nat() }) },
  { weight: 6, arbitrary: fc.record({ deliver: fc.nat(), worker: fc.nat(2) }) },
  { weight: 1, arbitrary: fc.record({ alert: fc.nat(targets.length - 1) }) },
  { weight: 1, arbitrary: fc.record({ skipMs: fc.constantFrom(20_000, 20_000, 11 * 60_000) }) },
);

// The first step hides the fault, and a plan that has stalled must still go on to its second.
const playbooks = [{ ...nodeSwitch, stillHolds: alwaysHolds }];

const turn = () => new Promise(setImmediate);

/** Three workers whose every call to the world waits until the schedule serves it. */
async function play(moves) {
  const world = createWorld({ clusters });
  let aheadMs = 0;
  const store = await openStore("sqlite::memory:", { clock: () => Date.now() + aheadMs });
  const workers = [0, 1, 2].map(() => bareEngine({ config, store, world, playbooks }));
  const [calls, running, everSent] = [[], new Set(), []];
  world.before = () => new Promise((serve) => calls.push(serve));

  async function checkBudgets() {
    const begun = (await store.findIncidents({})).filter((incident) => isOpen(incident) && incident.repair);
    expect(begun.length).toBeLessThanOrEqual(budgets.fleet);
    for (const cluster of clusters) {
      expect(begun.filter(({ target }) => target.cluster === cluster).length).toBeLessThanOrEqual(
        budgets.cluster,
      );
    }
    // And the world bears it out: what has been written to is closed, or holds a place.
    const closed = (await store.findIncidents({})).filter((incident) => !isOpen(incident) && incident.repair);
    expect(world.writes.length).toBeLessThanOrEqual(begun.length + closed.length);
  }
  function deliver(job, worker) {
    const run = workers[worker].run(job).finally(() => running.delete(run));
    running.add(run);
  }
  const due = async () => (await store.jobs.due(await store.now(), 100)).map(({ job }) => job);

  for (const { cluster, node } of targets) world.set(node, "off", cluster);
  await store.accept(targets.map(({ cluster, node }) => alertAbout(node, { cluster })));
  for (const [episode, next] of moves.entries()) {
    const writes = world.writes.length;
    if ("serve" in next) calls.splice(next.serve % Math.max(calls.length, 1), 1)[0]?.();
    if ("skipMs" in next) aheadMs += next.skipMs;
    if ("alert" in next)
      await store.accept([alertAbout(targets[next.alert].node, { ...targets[next.alert], episode })]);
    if ("deliver" in next) {
      // Mostly what is due; otherwise any message that was ever sent, late and doubled.
      const fresh = await due();
      everSent.push(...fresh);
      const pool = fresh.length > 0 && next.deliver % 4 > 0 ? fresh : everSent;
      if (pool.length > 0) deliver(pool[next.deliver % pool.length], next.worker);
    }
    await turn();
    await turn();
    if (world.writes.length > writes) await checkBudgets();
  }

  world.before = async () => {};
  for (const serve of calls.splice(0)) serve();
  await Promise.all(running);
  const writesInSchedule = world.writes.length;
  for (let idle = 0; idle < 3; aheadMs += 11 * 60_000) {
    const jobs = await due();
    // What an escalated plan has left is looked in on for ever.
    idle = jobs.some(({ kind }) => kind !== "follow-up") ? 0 : idle + 1;
    for (const job of jobs) await workers[0].run(job);
  }

  const told = (await store.findIncidents({})).map(({ summary }) => summary).join("\n");
  expect(world.writes.toSorted(), told).toEqual(targets.map(({ cluster, node }) => `${cluster}/${node}=on`));
  expect(new Set(world.reboots).size).toBe(world.reboots.length);
  expect((await store.findIncidents({})).filter(isOpen)).toEqual([]);
  expect(world.pods).toEqual(new Set());
  await store.close();
  return writesInSchedule;
}

test("under random schedules no budget is exceeded, no target is repaired twice, and every incident ends", async () => {
  let writesUnderChaos = 0;
  const schedules = fc.array(move, { minLength: 150, maxLength: 400, size: "max" });
  const seed = Number(process.env.KUBEMEND_SEED ?? 20260101);
  const numRuns = Number(process.env.KUBEMEND_RUNS ?? 20);
  await fc.assert(
    fc.asyncProperty(schedules, async (moves) => {
      writesUnderChaos += await play(moves);
    }),
    { seed, numRuns, endOnFailure: true },
  );
  expect(writesUnderChaos).toBeGreaterThan(numRuns);
});
