import type { Cluster, Fleet } from "../../shared/clients/cluster.ts";
import { nearest } from "../../shared/config/explain.ts";
import { Refusal } from "../../shared/domain/failure.ts";
import { clusterTarget } from "../../shared/domain/target.ts";
import type { TargetFinder } from "../worker/plugins.ts";
import { readDirectory } from "./node-directory.ts";

function notFound(what: string, name: string, known: readonly string[]): Refusal {
  const suggestion = nearest(name, known);
  return new Refusal("not-found", `${what}.${suggestion ? ` Did you mean ${suggestion}?` : ""}`);
}

export function targetFinders(fleet: Fleet): TargetFinder[] {
  async function clusterNamed(name: string): Promise<Cluster> {
    const cluster = await fleet.get(name);
    if (!cluster) throw new Refusal("not-found", `There is no cluster ${name}.`);
    return cluster;
  }
  return [
    { kind: "cluster", find: async (cluster) => clusterTarget((await clusterNamed(cluster)).name) },
    {
      kind: "node",
      async find(cluster, name) {
        const nodes = await readDirectory(await clusterNamed(cluster));
        // The diagnosis of a cluster that cannot be asked says why, and what to fix.
        if (!nodes) return { cluster, kind: "node", name };
        const node = nodes.loosely(name);
        if (!node) throw notFound(`Cluster ${cluster} has no node ${name}`, name, nodes.names);
        return node;
      },
    },
  ];
}
