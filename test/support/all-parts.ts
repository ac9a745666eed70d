import { Registry } from "prom-client";
import { fleetOf } from "../../functions/demo/simulation/cluster.ts";
import { Config } from "../../shared/config/schema.ts";
import { silentLog } from "../../shared/log.ts";
import { openStore } from "../../shared/store/setup/open.ts";

const modules = Object.values(
  import.meta.glob("../../functions/hosts/modules/*.ts", { eager: true }),
).flatMap((file) =>
  Object.entries(file).flatMap(([name, module]) => (name.endsWith("Module") ? [module] : [])),
);

/** The playbooks, probes and actions of every module, over these clusters. */
export async function allParts(...clusters) {
  const store = await openStore("sqlite::memory:");
  const services = {
    config: Config.parse({}),
    fleet: fleetOf(...clusters),
    store,
    log: silentLog,
    metrics: new Registry(),
  };
  const parts = modules.map((module) => module.parts?.(services) ?? {});
  return {
    playbooks: modules.flatMap((module) => module.playbooks ?? []),
    probes: parts.flatMap(({ probes = [] }) => probes),
    actions: parts.flatMap(({ actions = [] }) => actions),
    close: () => store.close(),
  };
}
