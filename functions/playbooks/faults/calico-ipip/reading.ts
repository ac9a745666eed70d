import type { PairResult } from "../../../../shared/domain/facts/ipip.ts";
import { addresses } from "../../../../shared/domain/facts/network.ts";
import { ping, podPing } from "../../../../shared/domain/facts/traffic.ts";
import { all, type Inquiry, MissingEvidence, need, orElse } from "../../../../shared/domain/inquiry.ts";
import type { TriedPath } from "../../lib/pod-traffic.ts";
import { DEVICE, type Mesh, reversed, routedPairs } from "./tunnels.ts";

export const woke = ({ followUp }: PairResult): boolean => followUp?.back === true && followUp.again;
export const stayedDead = ({ followUp }: PairResult): boolean => followUp?.back === false && !followUp.again;

export function pathsOf(results: PairResult[]): TriedPath[] {
  return results.map(({ from, to, first }) => ({
    from: from.node,
    to: to.node,
    path: "first tunnel ping",
    works: first,
  }));
}

/** What else would account for a pair that is dead both ways. With none, something drops protocol 4. */
export function* otherCauseOf(pair: PairResult, { peers }: Mesh): Inquiry<string | undefined> {
  const ways = [pair, reversed(pair)];
  const routed = yield* routedPairs(ways);
  const unrouted = ways.find((way) => !routed.includes(way));
  if (unrouted)
    return `${unrouted.from.node} has no route to ${unrouted.to.node} over ${DEVICE}, as when BGP is down`;

  function* flawOf({ from, to }: (typeof ways)[number]): Inquiry<string | undefined> {
    const address = peers.get(to.node)?.address ?? "";
    const [echo, held] = yield* all([
      need(ping({ from: { node: from.node }, to: address })),
      need(addresses({ node: to.node })),
    ]);
    if (!echo.answered)
      return `${from.node} gets no answer from ${address} either, the address that ${to.node} has published`;
    const holds = held.some(({ addr_info }) => addr_info.some(({ local }) => local === to.tunnelAddress));
    return holds ? undefined : `${to.node} does not hold its tunnel address ${to.tunnelAddress}`;
  }
  const flaw = (yield* all(ways.map(flawOf))).find(Boolean);
  if (flaw) return flaw;

  const [from, to] = [pair.from.node, pair.to.node];
  // Where no pod can start, the hosts' pings are all that there is. A probe that broke down may yet answer.
  const pods = yield* orElse(need(podPing({ from, to })), (lack) => {
    if (lack.transient) throw new MissingEvidence(lack);
  });
  return pods?.answered
    ? `pods on ${from} and ${to} reach each other, so only the hosts ignore such pings`
    : undefined;
}
