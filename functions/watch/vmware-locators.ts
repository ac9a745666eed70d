import { z } from "zod";
import {
  allHosts,
  uuidSpellings,
  type Vm,
  vmById,
  vmsOnHost,
} from "../../shared/clients/vmware/vcenter-inventory.ts";
import type { Session } from "../../shared/clients/vmware/vcenter-soap.ts";
import { Failure } from "../../shared/domain/failure.ts";
import type { Placement, Signal } from "../../shared/domain/signal.ts";
import { clusterTarget } from "../../shared/domain/target.ts";
import { DAY, HOUR } from "../../shared/domain/time.ts";
import {
  HOST_MAINTENANCE,
  HOST_OUTAGES,
  MACHINES_SEEN,
  type StoredMachine,
} from "../../shared/store/machine-records.ts";
import { type Sighting, targetResolver } from "../ingest/machine-targets.ts";
import type { MachineWorld } from "../probes/machine-world.ts";
import type { Locator } from "../worker/plugins.ts";
import { rosterOf } from "./nodes.ts";

// No event marks a maintenance task that was cancelled.
const MAINTENANCE_MS = 2 * HOUR;

const HOST_NEWS: Record<string, { kind: typeof HOST_OUTAGES; holds: boolean; ttlMs: number }> = {
  "host-lost": { kind: HOST_OUTAGES, holds: true, ttlMs: DAY },
  "host-back": { kind: HOST_OUTAGES, holds: false, ttlMs: DAY },
  "maintenance-begins": { kind: HOST_MAINTENANCE, holds: true, ttlMs: MAINTENANCE_MS },
  "maintenance-over": { kind: HOST_MAINTENANCE, holds: false, ttlMs: DAY },
};

const shortName = (name: string) => name.toLowerCase().replace(/\..*/, "");

function allowedBy({ labels: { within } }: Signal): (place: { cluster: string }) => boolean {
  const clusters = within === undefined ? undefined : z.array(z.string()).parse(JSON.parse(within));
  return ({ cluster }) => clusters?.includes(cluster) ?? true;
}

/** A server that is down must not keep every other signal waiting. */
function without<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (error instanceof Failure) return fallback;
    throw error;
  };
}

async function everyNode({ fleet, store }: MachineWorld) {
  const rosters = (await fleet.list()).map(async (cluster) =>
    (await rosterOf(cluster, store).catch(without([]))).map((entry) => ({ ...entry, cluster: cluster.name })),
  );
  return (await Promise.all(rosters)).flat();
}

/** An event has one incident, so one about many clusters goes to the worst hit. The others hear from their Nodes. */
function commonest(clusters: string[]): string | undefined {
  const counts = new Map<string, number>();
  for (const cluster of clusters) counts.set(cluster, (counts.get(cluster) ?? 0) + 1);
  return [...counts].sort(([, a], [, b]) => b - a)[0]?.[0];
}

function machineNamedBy(
  { vcenter, vm, vmId, mac }: Signal["labels"],
  lives: StoredMachine[],
): StoredMachine | undefined {
  const hasId = (life: StoredMachine) =>
    life.vm?.id !== undefined && life.vm.server === vcenter && vmId !== undefined;
  const newestFirst = lives.toSorted((a, b) => b.createdAt - a.createdAt);
  return (
    newestFirst.find((life) => hasId(life) && life.vm?.id === vmId) ??
    newestFirst.find((life) => !hasId(life) && life.hostname === vm) ??
    newestFirst.find((life) => !vm && mac !== undefined && life.held.some((held) => held.mac === mac))
  );
}

export function vcenterLocator(world: MachineWorld): Locator {
  const { fleet, store, vmware } = world;

  async function noteHost({
    name: event,
    occurredAt,
    labels: { vcenter = "", host: name = "", meaning = "" },
  }: Signal): Promise<void> {
    const news = HOST_NEWS[meaning];
    if (!news) return;
    const [key, createdAt] = [`${vcenter}/${name}`, Date.parse(occurredAt ?? "")];
    // Events are replayed, and come out of order.
    if (createdAt <= ((await store.records.get(news.kind, key))?.createdAt ?? -1)) return;
    const report = { vcenter, name, event, holds: news.holds, createdAt, notedAt: await store.now() };
    await store.records.put(news.kind, key, report, { ttlMs: news.ttlMs });
  }

  return {
    sources: ["vcenter"],
    async locate(signals) {
      const [stored, nodes] = await Promise.all([store.records.list(MACHINES_SEEN), everyNode(world)]);
      const lives = stored.map(({ value }) => value);
      const resolve = targetResolver(fleet);
      const silent = new Set<string>();

      /** The nodes that are these VMs. No event carries a UUID, so vCenter is asked for them. */
      async function nodesAmong(signal: Signal, find: (session: Session) => Promise<Vm[]>) {
        const vcenter = vmware.vcenters.find(
          ({ host }) => host === signal.labels.vcenter && !silent.has(host),
        );
        const vms = await vcenter?.visit(find).catch(without(undefined));
        if (vcenter && !vms) silent.add(vcenter.host);
        const uuids = new Set(vms?.flatMap(({ uuid }) => uuidSpellings(uuid)));
        return nodes.filter(allowedBy(signal)).filter(({ uuid }) => uuid && uuids.has(uuid));
      }

      async function sightingOf(signal: Signal): Promise<(Sighting & { leaving?: boolean }) | undefined> {
        const { vm, vmId, meaning } = signal.labels;
        const life = machineNamedBy(signal.labels, lives.filter(allowedBy(signal)));
        if (life) return { cluster: life.cluster, node: life.node, machine: life, leaving: life.leaving };
        // A Machine's node was ruled out above, by more than its name.
        const isMachine = ({ cluster, name }: (typeof nodes)[number]) =>
          lives.some(
            (one) => !one.leaving && one.cluster === cluster && one.node === name && one.hostname === vm,
          );
        let found = nodes
          .filter(allowedBy(signal))
          .filter((node) => vm && shortName(node.name) === shortName(vm) && !isMachine(node));
        if (found.length !== 1 && vmId && meaning === "trouble") {
          found = await nodesAmong(signal, async (session) => [(await vmById(session, vmId)) ?? []].flat());
        }
        return found.length === 1 && found[0]
          ? { cluster: found[0].cluster, node: found[0].name }
          : undefined;
      }

      async function placeVm(signal: Signal): Promise<Placement> {
        const { vm, vmId, mac, meaning } = signal.labels;
        const it = vm || vmId ? `VM ${vm ?? vmId}` : `The NIC ${mac}`;
        const sighting = await sightingOf(signal);
        const target = sighting && (await resolve(sighting));
        if (!sighting) return { reason: `${it} belongs to no node or Machine that kubemend knows.` };
        if (!target) return { reason: `${it} was the node ${sighting.node}, which is gone.` };
        // A VM is reconfigured and restarted while it is being made. The end of its grace starts the diagnosis.
        return { target, opens: meaning === "trouble" && !sighting.leaving && target.kind === "node" };
      }

      async function placeHost(signal: Signal): Promise<Placement> {
        const { host, meaning } = signal.labels;
        let clusters = lives
          .filter(allowedBy(signal))
          .filter((life) => !life.leaving && life.vm?.host === host)
          .map(({ cluster }) => cluster);
        if (clusters.length === 0 && meaning !== "note") {
          const onIt = await nodesAmong(signal, async (session) => {
            const id = (await allHosts(session)).find(({ name }) => name === host)?.id;
            return id ? vmsOnHost(session, id) : [];
          });
          clusters = onIt.map(({ cluster }) => cluster);
        }
        const cluster = commonest(clusters);
        // A sender that is held to some clusters may not report on a host that carries only others.
        if (cluster || signal.labels.within === undefined) await noteHost(signal);
        if (!cluster) return { reason: `No node that kubemend knows runs on ESXi host ${host}.` };
        return { target: clusterTarget(cluster), opens: meaning === "host-lost" };
      }

      const placements: Placement[] = [];
      for (const signal of signals) {
        const { vm, vmId, mac, host, meaning = "" } = signal.labels;
        const aboutHost = host !== undefined && (meaning in HOST_NEWS || !(vm ?? vmId ?? mac));
        placements.push(await (aboutHost ? placeHost(signal) : placeVm(signal)));
      }
      return placements;
    },
  };
}

/** An alarm is context for the cluster behind an edge, and never points at a Kubernetes Node. */
export function nsxLocator(world: MachineWorld): Locator {
  return {
    sources: ["nsx"],
    async locate(signals) {
      const nodes = await everyNode(world);
      const silent = new Map<string, string>();
      const placements: Placement[] = [];
      for (const signal of signals) {
        const { manager, nsxNodeId, nsxNode, opens } = signal.labels;
        const asked = world.vmware.nsxManagers.filter(({ host }) => host === (manager ?? host));
        const clusters: string[] = [];
        for (const nsx of asked.filter(({ host }) => !silent.has(host))) {
          const served = nodes.filter(allowedBy(signal)).filter(({ cluster }) => nsx.serves(cluster));
          const addresses = served.flatMap(({ address }) => address ?? []);
          const behind = await nsx
            .addressesBehind({ node_id: nsxNodeId, node_display_name: nsxNode }, addresses)
            .catch((error: unknown) => {
              if (!(error instanceof Failure)) throw error;
              silent.set(nsx.host, error.message);
              return [];
            });
          const hit = new Set(behind);
          clusters.push(
            ...served.filter(({ address = "" }) => hit.has(address)).map(({ cluster }) => cluster),
          );
        }
        const cluster = commonest(clusters);
        const trouble =
          asked.length === 0
            ? "no NSX manager is configured"
            : asked.map(({ host }) => silent.get(host)).find(Boolean);
        const it = `NSX node ${nsxNode ?? nsxNodeId ?? "of this alarm"}`;
        const reason = trouble
          ? `Cannot tell which nodes are behind the ${it}: ${trouble}.`
          : `No node that kubemend knows is behind the ${it}.`;
        placements.push(cluster ? { target: clusterTarget(cluster), opens: opens === "true" } : { reason });
      }
      return placements;
    },
  };
}
