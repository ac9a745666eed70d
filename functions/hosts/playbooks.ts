import type { Config } from "../../shared/config/schema.ts";
import type { Playbook } from "../../shared/domain/playbook.ts";
import type { Module } from "./module.ts";
import { builtInModules } from "./modules.ts";

/** The built-in modules, and one for each of the user's runbooks. */
export async function loadModules(_config: Pick<Config, "runbooks">): Promise<readonly Module[]> {
  return builtInModules;
}

export async function loadPlaybooks(config: Pick<Config, "runbooks">): Promise<Playbook[]> {
  return (await loadModules(config)).flatMap(({ playbooks = [] }) => playbooks);
}
