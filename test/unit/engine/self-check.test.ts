import { expect, test } from "vitest";
import { MINUTE } from "../../../shared/domain/time.ts";
import { deafQueue } from "../../support/engine/bare-engine.ts";
import { auto, operator, rig } from "../../support/engine/rig.ts";
import { alertAbout } from "../../support/engine/switches.ts";

const alertsOf = async ({ engineApi }) => (await engineApi.overview(operator)).alerts.map(({ name }) => name);

test("a silent Watchdog raises an alert, starts a patrol, and clears when it is back", async () => {
  const self = await rig({ ...auto(), patrol: { every: "24h" } });
  const expectation = { cluster: "prod", expectEveryMs: 5 * MINUTE };
  await self.engineApi.heardFrom("watchdog/prod", expectation);
  await self.engine.sweep();
  await self.pass(4 * MINUTE);
  expect(await alertsOf(self)).toEqual([]);

  self.world.set("main", "off");
  await self.pass(2 * MINUTE);
  expect(await alertsOf(self)).toEqual(["SourceSilent"]);
  expect(await self.statuses()).toEqual(["escalated", "repaired"]);

  await self.newEngine().api.heardFrom("watchdog/prod", expectation);
  await self.pass(MINUTE);
  expect(await alertsOf(self)).toEqual([]);
  expect((await self.incidents())[0].standing).toBe(false);
});

test("a queue that backs up raises an alert", async () => {
  const self = await rig();
  await self.engineApi.accept([alertAbout("n1")]);
  for (let minute = 0; minute < 4; minute++) {
    await self.engine.sweep();
    self.skip(MINUTE);
  }
  expect(await alertsOf(self)).toEqual(["QueueBacklog"]);
});

test("a dead letter raises an alert", async () => {
  const self = await rig({
    parts: { queue: { ...deafQueue(), depth: async () => ({ waiting: 0, dead: 1 }) } },
  });
  await self.engine.sweep();
  expect(await self.incidents()).toMatchObject([
    { status: "escalated", summary: "The queue has 1 dead letter" },
  ]);
});

test("a job that keeps failing raises an alert, and is never dropped", async () => {
  let broken = true;
  const jobs = [{ kind: "chore", run: async () => (broken ? Promise.reject(new Error("no")) : null) }];
  const self = await rig({ parts: { jobs }, failingJobs: true });
  await self.store.jobs.wake({ kind: "chore", id: "1" });
  await self.engine.sweep();
  await self.pass(4 * MINUTE);
  expect(await alertsOf(self)).toEqual(["DeadLetter"]);
  broken = false;
  await self.pass(6 * MINUTE);
  expect(await alertsOf(self)).toEqual([]);
});

test("a source that is down is retried with back-off and shown, and does not stall the others", async () => {
  const polls = { up: 0, down: 0 };
  const watchers = [
    async () => [
      { name: "down", everyMs: 1000, poll: async () => Promise.reject(new Error(`refused ${++polls.down}`)) },
      { name: "up", everyMs: 1000, poll: async () => void polls.up++ },
    ],
  ];
  const self = await rig({ parts: { watchers } });
  await self.engine.poll();
  await self.pass(20_000, 1000);
  expect(polls.up).toBeGreaterThan(20);
  expect(polls.down).toBeLessThan(7);
  expect((await self.engineApi.overview(operator)).sources).toMatchObject([
    { name: "down", lastHeardAt: null, problem: `refused ${polls.down}` },
    { name: "up", problem: null },
  ]);
});
