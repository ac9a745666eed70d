import type { NewSignal } from "../../../shared/domain/signal.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import { clusterApiWatcher } from "../../watch/cluster-api.ts";
import type { Runtime } from "../../worker/runtime.ts";
import { SimulatedMachines } from "../simulation/machines.ts";
import { simulateCluster } from "../simulation/simulate.ts";
import type { Scenario } from "./scenario.ts";

const address = "198.18.0.50";

const staleArp: Scenario = {
  playbook: "stale-arp",
  story: `A rollout deletes a VM, and the next one gets its address, ${address}. The gateway still sends replies to the old MAC, so the new Machine gets no Node. No alert can fire for a node that does not exist.`,
  ends: "repaired",
  setUp() {
    const cluster = simulateCluster({ name: "demo-rollout", config: { clusterApi: true } });
    const machines = new SimulatedMachines(cluster);
    const old = machines.add("workers-old", {
      address,
      mac: "00:50:56:aa:00:01",
      node: "workers-old",
      ageMs: 360 * MINUTE,
    });
    const next = { address, mac: "00:50:56:aa:00:02" };

    /** The real watcher sees the old Machine, and then the new one past its grace. */
    async function watch(runtime: Runtime): Promise<NewSignal[]> {
      const signals: NewSignal[] = [];
      const ignore = async () => {};
      const accept = async (found: readonly NewSignal[]) => void signals.push(...found);
      const poll = () =>
        clusterApiWatcher(cluster, runtime).poll({
          accept,
          patrol: ignore,
          pollSoon: ignore,
          signal: new AbortController().signal,
        });
      await poll();
      machines.remove(old.hostname);
      machines.add("workers-new", next);
      await poll();
      return signals;
    }

    return {
      clusters: [cluster],
      trigger: { watch },
      isBroken: () => machines.gatewayArp.get(address) !== next.mac,
    };
  },
};

export const machineScenarios: Scenario[] = [staleArp];
