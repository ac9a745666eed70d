import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { all, type Inquiry, need } from "../inquiry.ts";
import { IpAddress, Place, placeName } from "./network.ts";

/** Several packets are tried, so one loss is no failure. */
export const Echo = z.object({
  answered: z.boolean(),
  /** What the kernel or a router said, such as "Network is unreachable". */
  error: z.string().optional(),
});
export type Echo = z.infer<typeof Echo>;

/** The whole IP packet, in bytes. It is then sent with "don't fragment". */
const PacketSize = z.number().int().min(64).max(65_535).optional();
const ofSize = (size?: number) => (size ? `a ping of ${size} bytes` : "a ping");

const HostPing = z.object({ from: Place, to: IpAddress, size: PacketSize });
const describe = ({ from, to, size }: z.infer<typeof HostPing>) =>
  `${ofSize(size)} from ${placeName(from)} to ${to}`;

/** From the host, to a node or a gateway. Never use it for an address behind a tunnel: it may wake that. */
export const ping = defineFact({ name: "ping", args: HostPing, value: Echo, describe });

/** From the host, to a pod or a tunnel address. */
export const tunnelPing = defineFact({ name: "tunnel-ping", args: HostPing, value: Echo, describe });

/** From a pod's network namespace on one node to a pod on another. */
export const podPing = defineFact({
  name: "pod-ping",
  args: z.object({ from: z.string(), to: z.string(), size: PacketSize }),
  value: Echo,
  describe: ({ from, to, size }) => `${ofSize(size)} from a pod on ${from} to a pod on ${to}`,
});

export interface NodePair {
  from: string;
  to: string;
}

/** Each node with the next, and the last with the first. Two nodes make one pair. */
export function ring(nodes: readonly string[]): NodePair[] {
  const pairs = nodes.map((from, index) => ({ from, to: nodes[(index + 1) % nodes.length] ?? from }));
  return nodes.length > 2 ? pairs : pairs.slice(0, Math.max(0, nodes.length - 1));
}

export type TriedPath = NodePair & { path: string; works: boolean };

/** Pod to pod round a ring of these nodes, in both directions, in the shape of a finding's `paths`. */
export function* podTraffic(nodes: readonly string[]): Inquiry<TriedPath[]> {
  function* tryPair(pair: NodePair): Inquiry<TriedPath> {
    return { ...pair, path: "pod ICMP", works: (yield* need(podPing(pair))).answered };
  }
  const bothWays = ring(nodes.toSorted()).flatMap(({ from, to }) => [
    { from, to },
    { from: to, to: from },
  ]);
  return yield* all(bothWays.map(tryPair));
}
