import { addressPreferring, type Node } from "../../../../shared/domain/facts/nodes.ts";
import { PING_BYTES } from "../../../../shared/domain/facts/traffic.ts";
import { all, type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import { type Family, headerBytes } from "../../../../shared/domain/ip.ts";
import { nicHolding } from "../links.ts";
import { nameOf } from "../nodes.ts";
import { type Attempt, send, type TrafficResult } from "../traffic.ts";
import type { Survey } from "./survey.ts";

export const KUBELET_PORT = 10_250;

/** The least that a live node answers. */
export const knock = (to: string, address: string): Attempt[] => [
  { to, path: "node ICMP", check: { kind: "icmp", address, bytes: PING_BYTES } },
  { to, path: "node TCP", check: { kind: "connect", address, port: KUBELET_PORT } },
];

function* pathsFrom(node: Node, peers: readonly Node[], family: Family): Inquiry<TrafficResult[]> {
  const nic = yield* nicHolding(nameOf(node), addressPreferring(node, family));
  const attempts = peers.flatMap((peer): Attempt[] => {
    const [to, address] = [nameOf(peer), addressPreferring(peer, family)];
    if (peer === node || !address) return [];
    const full = Math.min(nic?.mtu ?? 1500, 65_000) - headerBytes(address);
    return [
      ...knock(to, address),
      { to, path: "node UDP", check: { kind: "udp", address, bytes: PING_BYTES } },
      { to, path: "node ICMP, full size", check: { kind: "icmp", address, bytes: full } },
    ];
  });
  return yield* send(nameOf(node), "host", attempts);
}

/**
 * Traffic between the nodes' own addresses. It is tried only once pod traffic has failed, and is never a
 * symptom by itself: many firewalls let little but the tunnel through. A node that cannot be probed is left out.
 */
export function* nodePaths({ nodes, family }: Survey): Inquiry<TrafficResult[]> {
  return (yield* all(nodes.map((node) => orElse(pathsFrom(node, nodes, family), () => [])))).flat();
}
