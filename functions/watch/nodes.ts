import type { z } from "zod";
import type { Cluster } from "../../shared/clients/cluster.ts";
import { addressOf, conditionOf, Node } from "../../shared/domain/facts/nodes.ts";
import { biosUuidOf } from "../../shared/domain/facts/vmware.ts";
import type { NewSignal } from "../../shared/domain/signal.ts";
import { iso, MINUTE } from "../../shared/domain/time.ts";
import { ROSTERS, type RosterEntry } from "../../shared/store/machine-records.ts";
import type { Store } from "../../shared/store/store.ts";
import { boundedText } from "../ingest/bounds.ts";
import type { Watcher } from "../worker/plugins.ts";
import { followAll, mirror } from "./mirror.ts";

// A Node is cut down to this as it arrives, so a thousand take little memory and a heartbeat changes nothing.
const Glance = Node.transform((node) => {
  const ready = conditionOf(node, "Ready");
  return {
    name: node.metadata.name,
    uid: node.metadata.uid,
    ready: ready?.status === "True",
    address: addressOf(node),
    uuid: biosUuidOf(node.spec.providerID, node.status.nodeInfo.systemUUID),
    since: ready?.lastTransitionTime ?? undefined,
    why: ready?.status === "True" ? undefined : boundedText(ready?.message ?? ready?.reason ?? "", 200),
    leaving: node.spec.unschedulable === true || node.metadata.deletionTimestamp !== undefined,
  };
});
type Glance = z.infer<typeof Glance>;

const NODES = { resource: { groups: [""], plural: "nodes" }, schema: Glance };

const entryOf = ({ name, uid, ready, address, uuid }: Glance, episode?: string): RosterEntry => ({
  name,
  uid,
  ready,
  address,
  uuid,
  episode,
});

/** The cluster's Nodes as its watcher last saw them, or as they are now if none has yet. */
export async function rosterOf(cluster: Cluster, store: Store): Promise<RosterEntry[]> {
  const stored = await store.records.get(ROSTERS, cluster.name);
  return stored ?? (await mirror(cluster.kube, NODES, ({ uid }) => uid).items()).map((node) => entryOf(node));
}

function readinessSignal(cluster: string, node: Glance, episodeKey: string): NewSignal {
  const status = node.ready ? "resolved" : "firing";
  const since = Date.parse(node.since ?? "");
  return {
    source: "nodes",
    name: "NodeNotReady",
    status,
    dedupeKey: `${episodeKey}/${status}`,
    episodeKey,
    cluster,
    occurredAt: Number.isNaN(since) ? null : iso(since),
    summary: node.ready
      ? `Node ${node.name} is Ready again`
      : `Node ${node.name} is no longer Ready${node.why ? `: ${node.why}` : ""}`,
    // Whoever drained a node means to take it down.
    labels: { node: node.name, opens: String(!node.leaving) },
  };
}

/** Reports a Node that stops being Ready, and asks for a patrol when one joins. What changed while it was down counts too. */
export function nodeWatcher(cluster: Cluster, store: Store): Watcher {
  const nodes = mirror(cluster.kube, NODES, ({ uid }) => uid);
  return {
    name: `nodes/${cluster.name}`,
    cluster: cluster.name,
    everyMs: MINUTE,
    watch: (context) => followAll([nodes], context),

    async poll({ accept, patrol }) {
      const [present, stored] = await Promise.all([nodes.items(), store.records.get(ROSTERS, cluster.name)]);
      const before = new Map(stored?.map((entry) => [entry.uid, entry]));
      const signals: NewSignal[] = [];
      const roster = present
        .toSorted((a, b) => (a.name < b.name ? -1 : 1))
        .map((node) => {
          const was = before.get(node.uid);
          const fell = was?.ready === true && !node.ready;
          const episode = fell
            ? `nodes/${cluster.name}/${node.uid}/${node.since ?? Date.now()}`
            : was?.episode;
          if (episode && (fell || node.ready)) signals.push(readinessSignal(cluster.name, node, episode));
          return entryOf(node, node.ready ? undefined : episode);
        });
      if (JSON.stringify(roster) === JSON.stringify(stored)) return;

      if (signals.length > 0) await accept(signals);
      // The first look needs none: every cluster is patrolled at start.
      if (stored && roster.some(({ uid }) => !before.has(uid))) await patrol(cluster.name);
      await store.records.put(ROSTERS, cluster.name, roster);
    },
  };
}
