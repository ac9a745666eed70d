// One worker process whose clock is wrong, and whose queue doubles and reorders every message.
import { openQueue } from "../../../queues/open.ts";
import { Config } from "../../../shared/config/schema.ts";
import { silentLog } from "../../../shared/log.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { bareEngine } from "./bare-engine.ts";
import { remoteWorld } from "./world.ts";

const { worldUrl, settings, skewMs } = JSON.parse(process.argv[2]);

const TrueDate = Date;
globalThis.Date = class extends TrueDate {
  constructor(...args) {
    super(...(args.length > 0 ? args : [TrueDate.now() + skewMs]));
  }
  static now() {
    return TrueDate.now() + skewMs;
  }
};

const config = Config.parse(settings);
const real = await openQueue(config.queue, silentLog);
const queue = {
  consume: (...args) => real.consume(...args),
  depth: () => real.depth(),
  close: () => real.close(),
  async send(job, delayMs = 0) {
    for (const _copy of [1, 2])
      setTimeout(() => real.send(job).catch(() => {}), delayMs + Math.random() * 200);
  },
};
const store = await openStore(config.store.url.reveal());
await bareEngine({ config, store, queue, world: remoteWorld(`${worldUrl}/${process.pid}`) }).startWorker();
console.info("working");
