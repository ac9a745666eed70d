import { podPing } from "../../../shared/domain/facts/traffic.ts";
import type { Inquiry } from "../../../shared/domain/inquiry.ts";
import { all, MissingEvidence, need } from "../../../shared/domain/inquiry.ts";
import type { Family } from "../../../shared/domain/ip.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { stoppedFlows } from "./control.ts";
import { pathIn } from "./traffic.ts";

export interface TriedPath {
  from: string;
  to: string;
  path: string;
  works: boolean;
}

type Ping = TriedPath & { family: Family };

function* tryPair(from: string, to: string, dualStack: boolean): Inquiry<Ping[]> {
  const { answered, answeredIpv6, family = "IPv4" } = yield* need(podPing({ from, to }));
  const ping = (family: Family, works: boolean) => ({
    from,
    to,
    path: pathIn("pod ICMP", family),
    works,
    family,
  });
  return [
    ping(family, answered),
    ...(dualStack && answeredIpv6 !== undefined ? [ping("IPv6", answeredIpv6)] : []),
  ];
}

const asPath = ({ family: _, ...path }: Ping): TriedPath => path;

function* pingRing(nodes: readonly string[], dualStack: boolean): Inquiry<TriedPath[]> {
  const ring = nodes.toSorted();
  // Two nodes make one pair, and one makes none.
  const senders = ring.length > 2 ? ring : ring.slice(0, -1);
  const pings = (yield* all(
    senders.flatMap((from, index) => {
      const to = ring[(index + 1) % ring.length] ?? from;
      return [tryPair(from, to, dualStack), tryPair(to, from, dualStack)];
    }),
  )).flat();
  const silent = [...new Set(pings.map(({ family }) => family))].filter(
    (family) => !pings.some((ping) => ping.family === family && ping.works),
  );
  const found = yield* stoppedFlows(
    ring,
    silent.map((family) => ({ kind: "icmp", family })),
  );
  if (found) throw new MissingEvidence(found.stopped);
  return pings.map(asPath);
}

/**
 * Pod to pod round a ring of these nodes, in both directions and families, in the shape of a finding's `paths`.
 * Where a network policy may be stopping the probe pods, it ends the inquiry as a failed probe does.
 */
export function podTraffic(nodes: readonly string[]): Inquiry<TriedPath[]> {
  return pingRing(nodes, true);
}

/**
 * The same, but on a lone node a new pod must get an address that answers. Between dual-stack pods it tries
 * only IPv4 unless asked, so that a fault of IPv6 alone undoes no other repair.
 */
export function* podPaths(nodes: readonly string[], { dualStack = false } = {}): Inquiry<TriedPath[]> {
  const [only, ...more] = nodes;
  if (!only || more.length > 0) return yield* pingRing(nodes, dualStack);
  return (yield* tryPair(only, only, dualStack)).map(asPath);
}

/** Empty when every path works. */
export function describeDead(paths: TriedPath[]): string {
  const dead = paths.filter(({ works }) => !works);
  return listOf(
    dead.map(({ from, to, path }) => `${from} → ${to}${path.endsWith("IPv6") ? " over IPv6" : ""}`),
  );
}
