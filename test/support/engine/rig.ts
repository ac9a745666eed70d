import { expect, onTestFinished } from "vitest";
import { Config } from "../../../shared/config/schema.ts";
import { silentLog } from "../../../shared/log.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { bareEngine } from "./bare-engine.ts";
import { memoryStore } from "./model/memory-store.ts";
import { alertAbout } from "./switches.ts";
import { createWorld } from "./world.ts";

export const operator = { name: "oncall", via: "test" };

/** An engine that runs only when told to, on a clock that the test moves. */
export async function rig(
  { world: shape, parts = {}, failingJobs = false, inMemory = false, stepwise = false, ...settings } = {},
  world = createWorld(shape),
) {
  const config = Config.parse({
    patrol: false,
    clusters: Object.keys(world.state).map((name) => ({ name })),
    ...settings,
  });
  let aheadMs = 0;
  const clock = () => Date.now() + aheadMs;
  const store = inMemory ? memoryStore(clock) : await openStore("sqlite::memory:", { clock });
  const errors = [];
  const log = { ...silentLog, error: (fields) => errors.push(fields) };
  const newEngine = () => bareEngine({ config, store, world, log, ...parts });
  onTestFinished(async () => {
    await store.close();
    if (!failingJobs) expect(errors).toEqual([]);
  });

  const self = {
    world,
    store,
    config,
    newEngine,
    engine: newEngine(),
    get engineApi() {
      return self.engine.api;
    },
    due: async () => (await store.jobs.due(await store.now(), 100)).map(({ job }) => job),
    async settle() {
      for (let runs = 0; runs < 500; runs++) {
        const [job] = await self.due();
        if (!job) return;
        // With no time left, a job runs one stage and never waits in place.
        await self.engine.run(job, stepwise ? { deadline: 0 } : {});
      }
      throw new Error("The engine never comes to rest");
    },
    skip(ms) {
      aheadMs += ms;
    },
    /** Moves the clock in steps, running what falls due. */
    async pass(ms, stepMs = 30_000) {
      for (let left = ms; left > 0; left -= stepMs) {
        self.skip(Math.min(left, stepMs));
        await self.settle();
      }
    },
    async alert(nodes, options) {
      await self.engineApi.accept([nodes].flat().map((node) => alertAbout(node, options)));
      await self.settle();
    },
    /** Oldest first, without those that were merged. */
    incidents: async () => (await store.findIncidents({ merged: false })).reverse(),
    statuses: async () => (await self.incidents()).map(({ status }) => status),
    latest: async () => (await self.incidents()).at(-1),
    journal: async ({ id }) => (await store.journal(id)).map(({ type }) => type),
    async approve(incident) {
      await self.engineApi.approve(incident.id, incident.plan.hash, operator);
      await self.settle();
    },
  };
  return self;
}

export const auto = (playbooks = {}, more = {}) => ({ policy: { mode: "auto", playbooks, ...more } });
