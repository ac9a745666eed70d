import { probePod } from "../../../../shared/domain/facts/traffic.ts";
import { type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { addressType, asAddress } from "../../../../shared/domain/ip.ts";
import { invalid } from "./ends.ts";
import { type Flow, holds, labelOf } from "./model.ts";
import { sitesOf } from "./watch.ts";

/** Whether a flow is the one that was asked for, or a DNS query on the way to it. */
export type Purpose = "target" | "resolver";

/** Sees each flow once its addresses are known, and before it is sent. It throws `Refusal` to stop it. */
export type Admit = (flow: Flow, purpose: Purpose) => Inquiry<void>;

export const destinationLabel = ({ from, address }: Flow, purpose: Purpose): string =>
  purpose === "resolver" ? `The resolver of ${labelOf(from)}, ${address},` : address;

/**
 * A cache on the sender's node, or what its kubelet gives a new pod. The sender's own resolv.conf shows neither,
 * since a container can rewrite it.
 */
export function* isClusterResolver({ from, address, port }: Flow): Inquiry<boolean> {
  if (port !== 53) return false;
  const { sites } = yield* sitesOf(from, []);
  if (sites.some((site) => !site.pod && holds(site, address))) return true;
  const fresh = yield* orElse(need(probePod({ node: from.node })), () => undefined);
  return asAddress(fresh?.nameserver ?? "") === address;
}

/** A cloud's metadata service is link-local, and so is a node's DNS cache. */
export function* refuseOddAddress(flow: Flow, purpose: Purpose): Inquiry<void> {
  const kind = flow.address ? addressType(flow.address) : "unicast";
  const label = destinationLabel(flow, purpose);
  if (["multicast", "broadcast", "unspecified"].includes(kind))
    throw invalid(`${label} is not the address of one host`);
  if (kind === "linkLocal" && !(yield* isClusterResolver(flow)))
    throw invalid(`${label} is link-local, and is not the cluster's resolver on port 53`);
}
