import type { Registry } from "prom-client";
import type { Fleet } from "../../shared/clients/cluster.ts";
import type { Config } from "../../shared/config/schema.ts";
import type { Playbook } from "../../shared/domain/playbook.ts";
import type { Log } from "../../shared/log.ts";
import type { Store } from "../../shared/store/store.ts";
import type { EngineApi } from "./engine-api.ts";

/** What a host has before the engine exists. */
export interface Services {
  config: Config;
  fleet: Fleet;
  store: Store;
  log: Log;
  metrics: Registry;
}

/** What routes, chat and the console are handed. */
export interface Runtime extends Services {
  engineApi: EngineApi;
  playbooks: readonly Playbook[];
}
