import { listPlaybooks } from "../../api/queries.ts";
import { loadPlaybooks } from "../../hosts/playbooks.ts";
import { EXIT } from "../../terminal/exit.ts";
import { note, paint, printJson, table } from "../../terminal/output.ts";
import { readConfig } from "./settings.ts";

export async function playbooks(options: {
  config?: string;
  cluster?: string;
  json?: boolean;
}): Promise<number> {
  const config = await readConfig(options);
  // No error, since a Cluster API workload cluster is in no config.
  if (options.cluster && !config.clusters.some(({ name }) => name === options.cluster)) {
    note(`The config lists no cluster ${options.cluster}, so these are the modes of its top-level policy.`);
  }
  const list = listPlaybooks(config, await loadPlaybooks(config), options.cluster);
  const rows = list.items.flatMap(({ name, layer, enabled, mode, title, causes }) => [
    [paint("bold", name), layer, enabled ? mode : "off", title],
    ...causes.map((cause) => [`  ${cause.id}`, "", "", `${cause.title} (risk: ${cause.risk})`]),
  ]);
  if (options.json) printJson(list);
  else table(["NAME", "LAYER", "MODE", "FINDS"], rows);
  return EXIT.ok;
}
