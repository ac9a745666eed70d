import type { Cluster, Fleet } from "../../shared/clients/cluster.ts";
import { homeOf } from "../../shared/clients/cluster-api/fleet.ts";
import { listerOf } from "../../shared/clients/cluster-api/inventory.ts";
import { keyOf, MACHINES } from "../../shared/clients/cluster-api/objects.ts";
import { nearest } from "../../shared/config/explain.ts";
import { type MachineName, machineTarget, nameOf } from "../../shared/domain/facts/machines.ts";
import { Refusal } from "../../shared/domain/failure.ts";
import type { Placement } from "../../shared/domain/signal.ts";
import type { Target } from "../../shared/domain/target.ts";
import type { Locator, TargetFinder } from "../worker/plugins.ts";
import { readDirectory } from "./node-directory.ts";

export interface Sighting {
  cluster: string;
  node?: string;
  machine?: MachineName & { uid: string };
}

/**
 * Gives a node the very target that an alert about it gets, so that they share an incident.
 * One of these serves one batch, and reads each cluster's Nodes once.
 */
export function targetResolver(fleet: Fleet) {
  const directories = new Map<string, ReturnType<typeof readDirectory>>();
  const directoryOf = async (name: string) => {
    const cluster = await fleet.get(name);
    return cluster && readDirectory(cluster);
  };
  return async ({ cluster, node, machine }: Sighting): Promise<Target | undefined> => {
    if (node === undefined) return machine && machineTarget(cluster, machine);
    const reading = directories.get(cluster) ?? directoryOf(cluster);
    directories.set(cluster, reading);
    const directory = await reading;
    // The diagnosis of a cluster that cannot be asked says why.
    return directory
      ? directory.exactly(node)
      : { cluster, kind: "node", name: node, machine: machine && nameOf(machine) };
  };
}

/** The Node and Cluster API watchers know their targets already, and say so in their labels. */
export function watchedLocator(fleet: Fleet): Locator {
  return {
    sources: ["nodes", "cluster-api"],
    locate(signals) {
      const resolve = targetResolver(fleet);
      const placements = signals.map(async ({ cluster, name, labels }): Promise<Placement> => {
        const { namespace, machine: machineName, uid, opens } = labels;
        const machine = namespace && machineName && uid ? { namespace, name: machineName, uid } : undefined;
        // The end of a Machine's wait belongs on the timeline of that wait.
        const node = name === "MachineJoined" ? undefined : labels.node;
        const target = cluster === null ? undefined : await resolve({ cluster, node, machine });
        return target
          ? { target, opens: opens === "true" }
          : { reason: `Cluster ${cluster} no longer has the node ${node}.` };
      });
      return Promise.all(placements);
    },
  };
}

function keepersOf(cluster: Cluster): Cluster[] {
  const above = cluster.management?.cluster;
  return [
    ...(cluster.config.clusterApi || !above ? [cluster] : []),
    ...(above && above.name !== cluster.name ? [above] : []),
  ];
}

/** Takes `namespace/name`, on the management cluster or on the Machine's own. */
export function machineFinder(fleet: Fleet): TargetFinder {
  return {
    kind: "machine",
    async find(clusterName, wanted) {
      const [namespace, name, ...rest] = wanted.split("/");
      if (!namespace || !name || rest.length > 0)
        throw new Refusal("invalid", `Name a Machine as NAMESPACE/NAME, not as ${wanted}.`);
      const cluster = await fleet.get(clusterName);
      if (!cluster) throw new Refusal("not-found", `There is no cluster ${clusterName}.`);
      const known: string[] = [];
      for (const keeper of keepersOf(cluster)) {
        const machines = await listerOf(keeper.kube, namespace)(MACHINES);
        known.push(...machines.map(({ metadata }) => keyOf(metadata)));
        const found = machines.find(({ metadata }) => metadata.name === name);
        if (!found) continue;
        const home = homeOf(await fleet.list(), keeper, { namespace, name: found.spec.clusterName }).name;
        if (keeper !== cluster && home !== cluster.name) continue;
        const machine = { namespace, name, uid: found.metadata.uid };
        return (
          (await targetResolver(fleet)({ cluster: home, node: found.status.nodeRef?.name, machine })) ??
          machineTarget(home, machine)
        );
      }
      const suggestion = nearest(
        wanted,
        known.filter((other) => other !== wanted),
      );
      throw new Refusal(
        "not-found",
        `Cluster ${clusterName} has no Machine ${wanted}.${suggestion ? ` Did you mean ${suggestion}?` : ""}`,
      );
    },
  };
}
