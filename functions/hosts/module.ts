import type { Hono } from "hono";
import type { Registry } from "prom-client";
import type { Fleet } from "../../shared/clients/cluster.ts";
import type { Config } from "../../shared/config/schema.ts";
import type { Playbook } from "../../shared/domain/playbook.ts";
import type { StandDown } from "../../shared/domain/stand-down.ts";
import type { Log } from "../../shared/log.ts";
import type { Store } from "../../shared/store/store.ts";
import type { Desk } from "../worker/desk.ts";
import type { Parts } from "../worker/parts.ts";

export interface Services {
  config: Config;
  fleet: Fleet;
  store: Store;
  log: Log;
  metrics: Registry;
}

export interface Runtime extends Services {
  desk: Desk;
  playbooks: readonly Playbook[];
}

/** One area of the product, as lists. Load a heavy client late, and only if the config asks for it. */
export interface Module {
  playbooks?: Playbook[];
  standDowns?: StandDown[];
  /** Adds clusters that the config does not list. */
  fleet?(configured: Fleet, services: Pick<Services, "config" | "log">): Fleet;
  parts?(services: Services): Partial<Omit<Parts, "playbooks" | "standDowns">>;
  /** Routes of its own, mounted at the root by hosts that serve HTTP. */
  routes?(runtime: Runtime): Promise<Hono>;
  /** Runs beside the routes in a long-lived process, until aborted. */
  serve?(runtime: Runtime, signal: AbortSignal): Promise<void>;
}
