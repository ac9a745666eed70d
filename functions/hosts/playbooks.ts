import type { Config } from "../../shared/config/schema.ts";
import type { Playbook } from "../../shared/domain/playbook.ts";
import { builtInModules } from "./modules/built-in.ts";
import type { Module } from "./modules/module.ts";

const playbooksOf = (modules: readonly Module[]) => modules.flatMap(({ playbooks = [] }) => playbooks);

/** The built-in modules, and one more with the user's own playbooks. */
export async function loadModules({ runbooks }: Pick<Config, "runbooks">): Promise<readonly Module[]> {
  if (runbooks.length === 0) return builtInModules;
  const { loadRunbooks } = await import("./runbooks/load.ts");
  return [...builtInModules, { playbooks: await loadRunbooks(runbooks, playbooksOf(builtInModules)) }];
}

export async function loadPlaybooks(config: Pick<Config, "runbooks">): Promise<Playbook[]> {
  return playbooksOf(await loadModules(config));
}
