import type { Cluster } from "../../../shared/clients/cluster.ts";
import { withWorkloadClusters } from "../../../shared/clients/cluster-api/fleet.ts";
import { vmwareClients } from "../../../shared/clients/vmware/clients.ts";
import { machineActions } from "../../actions/machines.ts";
import { machineFinder, watchedLocator } from "../../ingest/machine-targets.ts";
import { catalogue } from "../../playbooks/catalogue.ts";
import { machineStandDowns } from "../../playbooks/stand-downs/machines.ts";
import { guestProbes } from "../../probes/guests.ts";
import { machineProbes } from "../../probes/machines.ts";
import { vmwareProbes } from "../../probes/vmware.ts";
import { clusterApiWatcher } from "../../watch/cluster-api.ts";
import { exportWaitingMachines } from "../../watch/machine-metrics.ts";
import { nodeWatcher } from "../../watch/nodes.ts";
import { vmwareWatchers } from "../../watch/vmware.ts";
import { nsxLocator, vcenterLocator } from "../../watch/vmware-locators.ts";
import type { Watcher } from "../../worker/plugins.ts";
import type { Services } from "../../worker/runtime.ts";
import type { Module } from "./module.ts";

/** A watcher holds its cluster's watches, so it lasts as long as that cluster's connection. */
function clusterWatchers(services: Services): () => Promise<Watcher[]> {
  const made = new WeakMap<Cluster["kube"], Watcher[]>();
  const watchersOf = (cluster: Cluster) => {
    const watchers = made.get(cluster.kube) ?? [
      nodeWatcher(cluster, services.store),
      ...(cluster.config.clusterApi ? [clusterApiWatcher(cluster, services)] : []),
    ];
    made.set(cluster.kube, watchers);
    return watchers;
  };
  return async () => (await services.fleet.list()).flatMap(watchersOf);
}

export const machinesModule: Module = {
  playbooks: catalogue.machine,
  standDowns: machineStandDowns,
  fleet: withWorkloadClusters,

  parts(services) {
    const { config, fleet, store } = services;
    const world = { fleet, store, vmware: vmwareClients(config) };
    const vendors = vmwareWatchers(world.vmware, store);
    exportWaitingMachines(services);
    return {
      probes: [...machineProbes(world), ...guestProbes(world), ...vmwareProbes(world)],
      actions: machineActions(world),
      locators: [watchedLocator(fleet), vcenterLocator(world), nsxLocator(world)],
      finders: [machineFinder(fleet)],
      watchers: [clusterWatchers(services), async () => vendors],
    };
  },

  routes: async (runtime) => (await import("../../ingest/vmware-routes.ts")).vmwareRoutes(runtime),
};
