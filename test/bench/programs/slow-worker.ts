// A worker over simulated clusters whose probe pods take a while to start. Usage: slow-worker.ts CONFIG_JSON DELAY_MS
import { setTimeout as sleep } from "node:timers/promises";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { serve } from "../../../functions/hosts/server.ts";
import { Config } from "../../../shared/config/schema.ts";

const config = Config.parse(JSON.parse(process.argv[2]));
const delayMs = Number(process.argv[3]);

const clusters = config.clusters.map(({ name }) => {
  const cluster = simulateCluster({ name });
  const open = cluster.openSession.bind(cluster);
  cluster.openSession = (options) =>
    open({
      ...options,
      beforeFirstPod: async () => Promise.all([options.beforeFirstPod?.(), sleep(delayMs)]),
    });
  return cluster;
});
await serve(config, ["worker"], { fleet: fleetOf(...clusters) });
