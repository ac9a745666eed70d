import { z } from "zod";
import type { Cluster } from "../../shared/clients/cluster.ts";
import { canRefresh, homeOf } from "../../shared/clients/cluster-api/fleet.ts";
import { machineKinds, readMachines } from "../../shared/clients/cluster-api/inventory.ts";
import { keyOf } from "../../shared/clients/cluster-api/objects.ts";
import type { Machine } from "../../shared/domain/facts/machines.ts";
import { canonicalJson } from "../../shared/domain/json.ts";
import { resolvePolicy } from "../../shared/domain/policy.ts";
import { DAY, SECOND } from "../../shared/domain/time.ts";
import {
  HOST_KEYS,
  MACHINES_SEEN,
  type StoredMachine,
  TENANT_MACS,
  WAITING_MACHINES,
} from "../../shared/store/machine-records.ts";
import { StaleArpSettings } from "../playbooks/faults/stale-arp/diagnose.ts";
import type { WatchContext, Watcher } from "../worker/plugins.ts";
import type { Services } from "../worker/runtime.ts";
import { goneRecord, livingRecord, machineSignal, newsOf } from "./machine-lives.ts";
import { followAll, type Mirror, mirror } from "./mirror.ts";

const HISTORY = { ttlMs: 7 * DAY };
const EVENT_KINDS = ["Machine", "VSphereMachine", "VSphereVM", "VCDMachine"];

const Event = z.object({
  metadata: z.object({ uid: z.string() }),
  involvedObject: z.object({
    kind: z.string(),
    namespace: z.string().default(""),
    name: z.string().default(""),
  }),
  reason: z.string().default("Event"),
  message: z.string().default(""),
  firstTimestamp: z.string().nullish(),
  eventTime: z.string().nullish(),
});

const EVENTS = { resource: { groups: [""], plural: "events" }, schema: Event };

/** Keeps the history of a management cluster's Machines and their addresses, and reports those that need a look. */
export function clusterApiWatcher(management: Cluster, { config, fleet, store }: Services): Watcher {
  const watched: Mirror<unknown>[] = [];
  const objects = machineKinds((kind) => {
    const one = mirror(management.kube, kind, ({ metadata }) => keyOf(metadata));
    watched.push(one);
    return one;
  });
  const events = EVENT_KINDS.map((kind) =>
    mirror(
      management.kube,
      { ...EVENTS, fieldSelector: `involvedObject.kind=${kind}` },
      ({ metadata }) => metadata.uid,
    ),
  );
  const recordKey = (uid: string) => `${management.name}/${uid}`;
  const graceOf = ({ config: own }: Cluster) =>
    StaleArpSettings.parse(resolvePolicy(config.policy, own.policy).playbook("stale-arp").settings).joinGrace;
  let eventsSent = new Set<string>();
  let strays = "";

  /** A Machine may belong to a Cluster that is newer than the fleet's last look. */
  async function homesOf(machines: Machine[]): Promise<(machine: Machine) => Cluster> {
    const homeIn = (clusters: Cluster[]) => (machine: Machine) =>
      homeOf(clusters, management, { namespace: machine.namespace, name: machine.clusterName });
    const home = homeIn(await fleet.list());
    const unplaced = machines
      .filter((machine) => !machine.node && !home(machine).management)
      .map(({ uid }) => uid)
      .join();
    const isNew = unplaced !== "" && unplaced !== strays;
    strays = unplaced;
    if (!isNew || !canRefresh(fleet)) return home;
    await fleet.refresh(management.name);
    return homeIn(await fleet.list());
  }

  async function save(lives: StoredMachine[], before: Map<string, StoredMachine>): Promise<void> {
    const changed = lives.filter((life) => canonicalJson(life) !== canonicalJson(before.get(life.uid)));
    if (changed.length === 0) return;
    await store.transact(async ({ records }) => {
      for (const life of changed) {
        await records.put(MACHINES_SEEN, recordKey(life.uid), life, life.goneAt === undefined ? {} : HISTORY);
        if (life.goneAt !== undefined) await records.delete(HOST_KEYS, life.uid);
      }
    });
    for (const life of changed) before.set(life.uid, life);
  }

  async function noteWaiting(lives: StoredMachine[]): Promise<void> {
    const waiting = lives
      .filter(({ joined, leaving }) => !joined && !leaving)
      .map(({ cluster, namespace, name, createdAt }) => ({ cluster, namespace, machine: name, createdAt }));
    if (
      canonicalJson(waiting) ===
      canonicalJson((await store.records.get(WAITING_MACHINES, management.name)) ?? [])
    )
      return;
    await store.records.put(WAITING_MACHINES, management.name, waiting);
  }

  async function passOnEvents(lives: StoredMachine[], { accept }: WatchContext): Promise<void> {
    const seen = (await Promise.all(events.map((kind) => kind.items()))).flat();
    const byName = new Map(
      lives.flatMap((life) => [life.hostname, life.name].map((name) => [keyOf({ ...life, name }), life])),
    );
    const placed = seen.flatMap((event) => {
      const life = byName.get(keyOf(event.involvedObject));
      return life ? { event, life, key: event.metadata.uid } : [];
    });
    const signals = placed
      .filter(({ key }) => !eventsSent.has(key))
      .map(({ event: { reason, message, involvedObject: about, firstTimestamp, eventTime }, life, key }) =>
        machineSignal(life, {
          key,
          name: reason,
          summary: `${about.kind} ${about.name}: ${message || reason}`,
          status: "event",
          opens: reason === "MachineMarkedUnhealthy",
          at: firstTimestamp ?? eventTime,
        }),
      );
    if (signals.length > 0) await accept(signals);
    eventsSent = new Set(placed.map(({ key }) => key));
  }

  async function poll(context: WatchContext): Promise<void> {
    const machines = await readMachines(objects);
    const home = await homesOf(machines);
    const stored = await store.records.list(MACHINES_SEEN, { prefix: recordKey("") });
    const before = new Map(stored.map(({ value }) => [value.uid, value]));
    const now = await store.now();

    const graces = new Map(
      [...new Set(machines.map(home))].map((cluster) => [cluster.name, graceOf(cluster)]),
    );
    const inTenant = new Set<string>();
    for (const { uid, provider, node } of machines) {
      if (provider === "cloud-director" && !node && (await store.records.get(TENANT_MACS, uid)))
        inTenant.add(uid);
    }
    const living = machines.map((machine) => {
      const cluster = home(machine).name;
      const graceMs = graces.get(cluster) ?? 0;
      const life = livingRecord(machine, before.get(machine.uid), {
        cluster,
        graceMs,
        now,
        tenantShowsVm: inTenant.has(machine.uid),
      });
      return { life, graceEnd: machine.createdAt + graceMs, news: newsOf(life, machine, graceMs) };
    });
    const lives = living.map(({ life }) => life);
    const present = new Set(machines.map(({ uid }) => uid));
    const gone = [...before.values()].filter(({ uid, goneAt }) => goneAt === undefined && !present.has(uid));

    // The history goes first: the diagnosis that a signal starts reads it.
    await save([...lives, ...gone.map((life) => goneRecord(life, now))], before);
    const signals = living.flatMap(({ life, news }) =>
      news.filter(({ key }) => !life.reported.includes(key)).map((item) => machineSignal(life, item)),
    );
    if (signals.length > 0) await context.accept(signals);
    await save(
      living.map(({ life, news }) => ({ ...life, reported: news.map(({ key }) => key) })),
      before,
    );
    await noteWaiting(lives);

    const due = living
      .filter(({ life }) => !life.late && !life.joined && !life.leaving)
      .map(({ graceEnd }) => graceEnd);
    if (due.length > 0) await context.pollSoon(Math.max(0, Math.min(...due) - (await store.now())));
    await passOnEvents(lives, context);
  }

  return {
    name: `cluster-api/${management.name}`,
    cluster: management.name,
    everyMs: 30 * SECOND,
    poll,
    watch: (context) => followAll([...watched, ...events], context),
  };
}
