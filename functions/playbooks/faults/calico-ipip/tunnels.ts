import { calicoAddresses, type IpPool, ipPools, usesIpip } from "../../../../shared/domain/facts/calico.ts";
import { TunnelEnd, type TunnelPair } from "../../../../shared/domain/facts/ipip.ts";
import { routes } from "../../../../shared/domain/facts/network.ts";
import { isReady, type Node, nodes, podCidrsOf } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, need, readList } from "../../../../shared/domain/inquiry.ts";
import { inFamily, isWithin, routeFinder } from "../../../../shared/domain/ip.ts";
import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";

export const DEVICE = "tunl0";

/** A Ready node with an IPIP tunnel address. */
export interface Peer {
  node: string;
  uid: string;
  tunnelAddress: string;
  /** The address that it has published, with and without the prefix length. */
  subnet: string;
  address: string;
  pool: IpPool;
}

export interface Mesh {
  pools: IpPool[];
  peers: Map<string, Peer>;
}

/** Under host-local IPAM, Calico takes the pod CIDR's first address, and writes no annotation. */
function staticTunnelAddress(node: Node): string {
  return (inFamily(podCidrsOf(node), "IPv4") ?? "").replace(/(\d+)\/\d+$/, (_, last: string) =>
    String(Number(last) + 1),
  );
}

export function* ipipMesh(): Inquiry<Mesh> {
  const pools = (yield* readList(ipPools())).filter(usesIpip);
  const cluster = pools.length > 0 ? yield* readList(nodes()) : [];
  const annotated = cluster.some((node) => calicoAddresses(node).ipipTunnel);
  const peers = cluster.filter(isReady).flatMap((found) => {
    const { name: node, uid } = found.metadata;
    const { ipipTunnel = "", withPrefix: subnet, address } = calicoAddresses(found);
    const tunnelAddress = annotated ? ipipTunnel : staticTunnelAddress(found);
    const pool = pools.find(({ spec }) => isWithin(tunnelAddress, spec.cidr));
    return pool && subnet && address ? { node, uid, tunnelAddress, subnet, address, pool } : [];
  });
  return { pools, peers: new Map(peers.map((peer) => [peer.node, peer])) };
}

/** Under CrossSubnet, nodes of one subnet reach each other without the tunnel. */
function crossesTunnel(from: Peer, to: Peer): boolean {
  return from !== to && (to.pool.spec.ipipMode === "Always" || !isWithin(to.address, from.subnet));
}

const pairOf = (from: Peer, to: Peer): TunnelPair => ({
  from: TunnelEnd.parse(from),
  to: TunnelEnd.parse(to),
});
export const reversed = ({ from, to }: TunnelPair): TunnelPair => ({ from: to, to: from });
export const arrow = ({ from, to }: TunnelPair): string => `${from.node} → ${to.node}`;
export const nodesOf = (pairs: TunnelPair[]): string[] =>
  [...new Set(pairs.flatMap(({ from, to }) => [from.node, to.node]))].sort();

const unordered = (one: string, other: string) => [one, other].sort().join(" ");

/**
 * Gives each receiver a sender, after the pairs that are `taken`. A first ping spends its pair in both
 * directions, so no pair comes twice. Where the receivers are the senders, that makes a ring.
 */
export function firstPings(senders: Peer[], receivers: Peer[], taken: TunnelPair[] = []): TunnelPair[] {
  const pairs = [...taken];
  const spent = new Set(pairs.map(({ from, to }) => unordered(from.node, to.node)));
  for (const [index, to] of receivers.entries()) {
    if (pairs.some((pair) => pair.to.node === to.node)) continue;
    const turn = (index + senders.length - 1) % senders.length;
    const candidates = [...senders.slice(turn), ...senders.slice(0, turn)];
    const from = candidates.find(
      (peer) => crossesTunnel(peer, to) && !spent.has(unordered(peer.node, to.node)),
    );
    if (!from) continue;
    spent.add(unordered(from.node, to.node));
    pairs.push(pairOf(from, to));
  }
  return pairs;
}

/** Up to three nodes, those named first, among which some traffic crosses the tunnel. */
export function sendersAmong({ peers }: Mesh, preferred: readonly string[]): Peer[] {
  const ranked = pickNodes([...preferred, ...peers.keys()]).flatMap((name) => peers.get(name) ?? []);
  const [first] = ranked;
  const across = first && ranked.find((peer) => crossesTunnel(first, peer));
  return first && across ? [...new Set([first, across, ...ranked.slice(0, 3)])].slice(0, 3) : [];
}

/** The pairs whose sender really routes the other's tunnel address into the tunnel. */
export function* routedPairs(pairs: TunnelPair[]): Inquiry<TunnelPair[]> {
  const senders = [...new Set(pairs.map(({ from }) => from.node))];
  const tables = (yield* all(senders.map((node) => need(routes({ node }))))).map((table) =>
    routeFinder(table),
  );
  return pairs.filter(
    ({ from, to }) => tables[senders.indexOf(from.node)]?.(to.tunnelAddress)?.dev === DEVICE,
  );
}

/** The same pairs as they are now, less those that have lost a node. */
export function survivors(pairs: TunnelPair[], { peers }: Mesh): TunnelPair[] {
  return pairs.flatMap((pair) => {
    const [from, to] = [peers.get(pair.from.node), peers.get(pair.to.node)];
    return from && to && crossesTunnel(from, to) ? pairOf(from, to) : [];
  });
}
