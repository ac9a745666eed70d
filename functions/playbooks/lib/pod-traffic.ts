import { podPing } from "../../../shared/domain/facts/traffic.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import { all, need } from "../../../shared/domain/inquiry.ts";
import { listOf } from "../../../shared/domain/text.ts";

export interface TriedPath {
  from: string;
  to: string;
  path: string;
  works: boolean;
}

function* tryPair(from: string, to: string): Inquiry<TriedPath> {
  return { from, to, path: "pod ICMP", works: (yield* need(podPing({ from, to }))).answered };
}

/** Pod to pod round a ring of these nodes, in both directions, in the shape of a finding's `paths`. */
export function podTraffic(nodes: readonly string[]): Inquiry<TriedPath[]> {
  const ring = nodes.toSorted();
  // Two nodes make one pair, and one makes none.
  const senders = ring.length > 2 ? ring : ring.slice(0, -1);
  return all(
    senders.flatMap((from, index) => {
      const to = ring[(index + 1) % ring.length] ?? from;
      return [tryPair(from, to), tryPair(to, from)];
    }),
  );
}

/** The same, but on a lone node a new pod must get an address that answers. */
export function podPaths(nodes: readonly string[]): Inquiry<TriedPath[]> {
  return nodes.length === 1 ? all(nodes.map((node) => tryPair(node, node))) : podTraffic(nodes);
}

/** Empty when every path works. */
export function describeDead(paths: TriedPath[]): string {
  return listOf(paths.filter(({ works }) => !works).map(({ from, to }) => `${from} → ${to}`));
}
