import type { Queue } from "../../queues/queue.ts";
import type { Cluster, Fleet } from "../../shared/clients/cluster.ts";
import type { Config } from "../../shared/config/schema.ts";
import { type Policy, resolvePolicy } from "../../shared/domain/policy.ts";
import type { Log } from "../../shared/log.ts";
import type { Store } from "../../shared/store/store.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Metrics } from "./metrics.ts";
import type { Plugins } from "./plugins.ts";

/** What every stage of the engine is handed. */
export interface EngineServices {
  config: Config;
  store: Store;
  dispatcher: Dispatcher;
  /** Jobs are sent through the dispatcher. */
  queue: Pick<Queue, "depth">;
  fleet: Fleet;
  plugins: Plugins;
  log: Log;
  metrics: Metrics;
}

export function policyOf(config: Config, cluster: Cluster | undefined): Policy {
  return resolvePolicy(config.policy, cluster?.config.policy);
}

export function playbookNamed({ plugins }: Pick<EngineServices, "plugins">, name: string | undefined) {
  return plugins.playbooks.find((playbook) => playbook.name === name);
}
