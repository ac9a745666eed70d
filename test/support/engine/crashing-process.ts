// Runs the engine until it is at rest, or kills itself at the given boundary. A boundary lies just before and
// just after every commit to the store and every call that changes the world.
import { Config } from "../../../shared/config/schema.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { bareEngine } from "./bare-engine.ts";
import { remoteWorld } from "./world.ts";

const { storeUrl, worldUrl, settings, dieAt } = JSON.parse(process.argv[2]);
let passed = 0;
let aheadMs = 0;

function boundary() {
  if (++passed === dieAt) process.kill(process.pid, "SIGKILL");
}

const between =
  (act) =>
  async (...args) => {
    boundary();
    const result = await act(...args);
    boundary();
    return result;
  };

const real = await openStore(storeUrl, { clock: () => Date.now() + aheadMs });
const store = new Proxy(real, {
  get: (target, key) => (key === "transact" ? between((work) => target.transact(work)) : target[key]),
});
const remote = remoteWorld(worldUrl);
const CHANGES = ["write", "reboot", "startPod", "deletePods"];
const world = {
  call: (name, ...args) => (CHANGES.includes(name) ? between(remote.call) : remote.call)(name, ...args),
};
const engine = bareEngine({ config: Config.parse(settings), store, world });

for (;;) {
  const [next] = await real.jobs.due(Number.MAX_SAFE_INTEGER, 1);
  if (!next) break;
  aheadMs += Math.max(0, next.dueAt - (await real.now()));
  await engine.run(next.job);
}
await real.close();
