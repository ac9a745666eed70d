import { Gauge } from "prom-client";
import { SECOND } from "../../shared/domain/time.ts";
import { WAITING_MACHINES } from "../../shared/store/machine-records.ts";
import type { Services } from "../worker/runtime.ts";

/** Nothing scrapes a guest that has not joined. It is read from the store, so every replica says the same. */
export function exportWaitingMachines({ config, store, metrics }: Services): void {
  const managements = config.clusters.filter(({ clusterApi }) => clusterApi);
  new Gauge({
    name: "kubemend_machine_without_node_seconds",
    help: "The age of each Cluster API Machine that has never had a Node.",
    labelNames: ["cluster", "machine_namespace", "machine"],
    registers: [metrics],
    async collect() {
      if (managements.length === 0) return;
      try {
        const [now, ...lists] = await Promise.all([
          store.now(),
          ...managements.map(({ name }) => store.records.get(WAITING_MACHINES, name)),
        ]);
        this.reset();
        for (const { cluster, namespace, machine, createdAt } of lists.flatMap((list) => list ?? [])) {
          this.set(
            { cluster, machine_namespace: namespace, machine },
            Math.max(0, Math.round((now - createdAt) / SECOND)),
          );
        }
      } catch {
        // With the store down the last values stand, and the other metrics are still served.
      }
    },
  });
}
