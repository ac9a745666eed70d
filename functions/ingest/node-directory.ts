import { isIP } from "node:net";
import { z } from "zod";
import type { Cluster } from "../../shared/clients/cluster.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Node, nodeTarget } from "../../shared/domain/facts/nodes.ts";
import { Failure } from "../../shared/domain/failure.ts";
import type { Target } from "../../shared/domain/target.ts";

const NODES = { groups: [""], plural: "nodes" };
const PODS = { groups: [""], plural: "pods" };
const PodPlace = z.object({ spec: z.object({ nodeName: z.string().optional() }) });

// Past this many, the alerts are about the cluster anyway.
const POD_LOOKUPS = 10;

/** One cluster's nodes at one moment. */
export interface NodeDirectory {
  names: string[];
  /** By name or by address. */
  exactly(host: string): Target | undefined;
  /** Also takes `n1.example.com` for `n1`, and the reverse, where only one node fits. */
  loosely(name: string): Target | undefined;
  nodeOfPod(namespace: string, name: string): Promise<Target | undefined>;
}

const normal = (host: string) =>
  host.includes(":") && isIP(host) && !host.includes("%")
    ? new URL(`http://[${host}]`).hostname
    : host.toLowerCase();
const short = (name: string) => (isIP(name) ? name : name.toLowerCase().replace(/\..*/, ""));

/** A key that two nodes share names neither. */
function uniqueIndex(entries: [string, Target][]): Map<string, Target | undefined> {
  const index = new Map<string, Target | undefined>();
  for (const [key, target] of entries)
    index.set(key, index.has(key) && index.get(key) !== target ? undefined : target);
  return index;
}

function orUnreachable(error: unknown): undefined {
  if (error instanceof Failure) return undefined;
  throw error;
}

/** Undefined when the cluster cannot be asked. The diagnosis then says why. */
export async function readDirectory({ name: cluster, kube }: Cluster): Promise<NodeDirectory | undefined> {
  const listed = await kube.list(NODES, Node).catch(orUnreachable);
  if (listed === undefined || listed === absent) return undefined;
  const nodes = listed.map((node) => ({
    target: nodeTarget(cluster, node),
    addresses: node.status.addresses.map(({ address }) => normal(address)),
  }));
  const byName = uniqueIndex(nodes.map(({ target }) => [normal(target.name), target]));
  const byShortName = uniqueIndex(nodes.map(({ target }) => [short(target.name), target]));
  const byAddress = uniqueIndex(
    nodes.flatMap(({ target, addresses }) => addresses.map((address): [string, Target] => [address, target])),
  );
  const exactly = (host: string) => byName.get(normal(host)) ?? byAddress.get(normal(host));

  const pods = new Map<string, string | undefined>();
  return {
    names: nodes.map(({ target }) => target.name),
    exactly,
    loosely: (name) => exactly(name) ?? (name.includes(".") ? byName : byShortName).get(short(name)),
    async nodeOfPod(namespace, name) {
      const key = `${namespace}/${name}`;
      if (!pods.has(key) && pods.size < POD_LOOKUPS && /^[a-z\d-]+\/[a-z\d][a-z\d.-]*$/.test(key)) {
        const pod = await kube.get(PODS, { namespace, name }, PodPlace).catch(orUnreachable);
        pods.set(key, pod === absent ? undefined : pod?.spec.nodeName);
      }
      return byName.get(pods.get(key) ?? "");
    },
  };
}

/** Shares a recent listing, so that a storm of alerts costs a few requests. */
export function cachedDirectories() {
  const cache = new Map<string, { readAt: number; directory: NodeDirectory | undefined }>();
  return async (cluster: Cluster, maxAgeMs: number): Promise<NodeDirectory | undefined> => {
    const cached = cache.get(cluster.name);
    if (cached && performance.now() - cached.readAt < maxAgeMs) return cached.directory;
    const directory = await readDirectory(cluster);
    cache.set(cluster.name, { readAt: performance.now(), directory });
    return directory;
  };
}
