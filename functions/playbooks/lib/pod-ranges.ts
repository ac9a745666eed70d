import { addressOf, nodes } from "../../../shared/domain/facts/nodes.ts";
import { all, given, type Inquiry, readList } from "../../../shared/domain/inquiry.ts";
import { familyOf, isWithin } from "../../../shared/domain/ip.ts";
import type { RunningCni } from "./adapters.ts";

/** The ranges of all the cluster's pods. Where the CNI does not tell the whole, they are the nodes' own. */
export function* podRanges(cni: RunningCni | undefined): Inquiry<string[]> {
  if (!cni?.podRanges) return [];
  const { podRanges: rangesOf } = cni;
  const whole = yield* cni.clusterRanges?.(cni) ?? given([]);
  const own = yield* all((yield* readList(nodes())).map((node) => rangesOf(node)));
  const parts = [...new Set(own.flat())].filter((range) => !whole.some((other) => isWithin(range, other)));
  return [...whole, ...parts];
}

/** Whether a node's own address is in one of these ranges, so that what trusts them trusts more than pods. */
export function* holdsNodes(ranges: readonly string[]): Inquiry<boolean> {
  return (yield* readList(nodes())).some((node) =>
    ranges.some((range) => isWithin(addressOf(node, familyOf(range)) ?? "", range)),
  );
}
