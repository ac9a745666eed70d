import type { Queue } from "../../queues/queue.ts";
import type { Cluster, Fleet } from "../../shared/clients/cluster.ts";
import type { Config } from "../../shared/config/schema.ts";
import { type Policy, resolvePolicy } from "../../shared/domain/policy.ts";
import type { Log } from "../../shared/log.ts";
import type { Store } from "../../shared/store/store.ts";
import type { Dispatcher } from "./dispatcher.ts";
import type { Metrics } from "./metrics.ts";
import type { Parts } from "./parts.ts";

/** What every stage of the engine is handed. */
export interface EngineServices {
  config: Config;
  store: Store;
  dispatcher: Dispatcher;
  /** Jobs are sent through the dispatcher. */
  queue: Pick<Queue, "depth">;
  fleet: Fleet;
  parts: Parts;
  log: Log;
  metrics: Metrics;
}

export function policyOf(config: Config, cluster: Cluster | undefined): Policy {
  return resolvePolicy(config.policy, cluster?.config.policy);
}

export function playbookNamed({ parts }: Pick<EngineServices, "parts">, name: string | undefined) {
  return parts.playbooks.find((playbook) => playbook.name === name);
}
