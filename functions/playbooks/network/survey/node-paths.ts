import { addresses, type Link, links } from "../../../../shared/domain/facts/network.ts";
import { addressOf, type Node } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { type Attempt, firstReading, type Leg, send } from "./legs.ts";
import { nameOf, type Survey } from "./survey.ts";

const KUBELET_PORT = 10_250;

export interface Nic extends Link {
  /** The address that it was found by, with its prefix length. */
  cidr: string;
}

/** The device that holds an address on a node. */
export function* nicHolding(
  node: string,
  address?: string,
  reading = firstReading,
): Inquiry<Nic | undefined> {
  const [devices, held] = yield* all([need(reading(links({ node }))), need(reading(addresses({ node })))]);
  for (const { ifname, addr_info } of held) {
    const [found, link] = [
      addr_info.find(({ local }) => local === address),
      devices.find((one) => one.ifname === ifname),
    ];
    if (found && link) return { ...link, cidr: `${found.local}/${found.prefixlen}` };
  }
  return undefined;
}

function* pathsFrom(node: Node, peers: readonly Node[]): Inquiry<Leg[]> {
  const nic = yield* nicHolding(nameOf(node), addressOf(node));
  const attempts = peers.flatMap((peer): Attempt[] => {
    const [to, address] = [nameOf(peer), addressOf(peer)];
    if (peer === node || !address) return [];
    const full = Math.min(nic?.mtu ?? 1500, 65_000) - (address.includes(":") ? 48 : 28);
    return [
      { to, path: "node ICMP", check: { kind: "icmp", address, bytes: 56 } },
      { to, path: "node TCP", check: { kind: "connect", address, port: KUBELET_PORT } },
      { to, path: "node UDP", check: { kind: "udp", address, bytes: 56 } },
      { to, path: "node ICMP, full size", check: { kind: "icmp", address, bytes: full } },
    ];
  });
  return yield* send(nameOf(node), "host", attempts);
}

/**
 * Traffic between the nodes' own addresses. It is tried only once pod traffic has failed, and is never a
 * symptom by itself: many firewalls let little but the tunnel through. A node that cannot be probed is left out.
 */
export function* nodePaths({ nodes }: Survey): Inquiry<Leg[]> {
  return (yield* all(nodes.map((node) => orElse(pathsFrom(node, nodes), () => [])))).flat();
}
