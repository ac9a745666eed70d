import { podPing, podTraffic, type TriedPath } from "../../../shared/domain/facts/pings.ts";
import { type Inquiry, need } from "../../../shared/domain/inquiry.ts";
import { listOf } from "../../../shared/domain/text.ts";

/** Pod traffic round these nodes. A lone node has no peer, so there a new pod must get an address that answers. */
export function* podPaths(nodes: readonly string[]): Inquiry<TriedPath[]> {
  const [only, ...more] = nodes;
  if (!only || more.length > 0) return yield* podTraffic(nodes);
  const pair = { from: only, to: only };
  return [{ ...pair, path: "pod ICMP", works: (yield* need(podPing(pair))).answered }];
}

/** Empty when every path works. */
export function describeDead(paths: TriedPath[]): string {
  return listOf(paths.filter(({ works }) => !works).map(({ from, to }) => `${from} → ${to}`));
}
