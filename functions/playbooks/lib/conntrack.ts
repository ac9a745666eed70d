import type { Translation } from "../../../shared/domain/facts/conntrack.ts";
import type { Node } from "../../../shared/domain/facts/nodes.ts";
import { isWithin } from "../../../shared/domain/ip.ts";

/** A cache or a proxy on the node takes a Service's traffic by design. */
const isOnNode = (node: Node | undefined, address: string) =>
  node?.status.addresses.some((own) => own.address === address) ||
  ["169.254.0.0/16", "127.0.0.0/8", "::1"].some((range) => isWithin(address, range));

/** Whether a node's entry for a Service was translated to an address that is no longer among its `endpoints`. */
export const leadsToGoneEndpoint = (
  { address, leadsTo }: Translation,
  endpoints: readonly string[],
  node: Node | undefined,
): boolean => leadsTo !== address && !endpoints.includes(leadsTo) && !isOnNode(node, leadsTo);

export const deleteCommand = ({ address, port, leadsTo }: Translation): string =>
  `conntrack -D -p udp --orig-dst ${address} --orig-port-dst ${port} --reply-src ${leadsTo}`;
