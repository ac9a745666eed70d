import type { Hono } from "hono";
import type { Fleet } from "../../../shared/clients/cluster.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import type { StandDown } from "../../../shared/domain/stand-down.ts";
import type { Plugins } from "../../worker/plugins.ts";
import type { Runtime, Services } from "../../worker/runtime.ts";

/** One area of the product, as lists. Load a heavy client late, and only if the config asks for it. */
export interface Module {
  playbooks?: Playbook[];
  standDowns?: StandDown[];
  /** Adds clusters that the config does not list. */
  fleet?(configured: Fleet, services: Pick<Services, "config" | "log">): Fleet;
  parts?(services: Services): Partial<Omit<Plugins, "playbooks" | "standDowns">>;
  /** Jobs that call the engine, which exists by the time that they run. */
  runtimeJobs?(runtime: () => Runtime): Plugins["jobs"];
  /** Routes of its own, mounted at the root by hosts that serve HTTP. */
  routes?(runtime: Runtime): Promise<Hono>;
  /** Runs beside the routes in a long-lived process, until aborted. */
  serve?(runtime: Runtime, signal: AbortSignal): Promise<void>;
}
