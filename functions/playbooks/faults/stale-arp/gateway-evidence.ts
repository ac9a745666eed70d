import type { Evidence } from "../../../../shared/domain/evidence.ts";
import type { WayOut } from "../../../../shared/domain/facts/guests.ts";

export interface Observations {
  address: string;
  gateway: string;
  guest: WayOut;
  neighbour: Evidence<WayOut & { node: string; reachesGuest: boolean }>;
  /** SSH came by way of a neighbour, so the guest's NIC and its segment work, whatever becomes of pings. */
  jumped: boolean;
  /** Another Machine gave the address up a short while ago. */
  reused: boolean;
  /** NSX shows another MAC for the address. */
  wrongEntry: boolean;
}

export type Reading =
  | { stale: true; ignoresPings: boolean; because: string }
  | { stale: false; because: string }
  | { stale: undefined; because: string; remedy: string };

/** Whether the gateway sends the guest's traffic to an old MAC. */
export function readGateway({
  address,
  gateway,
  guest,
  neighbour,
  jumped,
  reused,
  wrongEntry,
}: Observations): Reading {
  const peer = neighbour.state === "present" ? neighbour.value : undefined;
  if (guest.gatewayAnswers) {
    const answers = `The gateway ${gateway} answers the guest at ${address}`;
    if (!wrongEntry || guest.endpointAnswers !== false) return { stale: false, because: answers };
    // An NSX gateway also runs on each ESXi host. That copy answers pings, while the edge's carries the rest.
    const because = `${answers}, but an edge holds another MAC for it, and it cannot reach the API server`;
    if (peer?.endpointAnswers !== false) return { stale: true, ignoresPings: false, because };
    return {
      stale: undefined,
      because: `${because}. Nor can ${peer.node}`,
      remedy: "Check that the API server is up.",
    };
  }
  const silent = `The gateway ${gateway} does not answer the guest at ${address}`;

  if (peer && !peer.reachesGuest && !jumped) {
    const because = `${silent}, but ${peer.node} on the same subnet cannot reach the guest either: check the VM's NIC and its network`;
    return { stale: false, because };
  }
  if (peer?.gatewayAnswers) {
    return {
      stale: true,
      ignoresPings: false,
      because: `${silent}, and does answer ${peer.node} on the same segment`,
    };
  }
  if (guest.endpointAnswers)
    return { stale: false, because: `${silent}, but the guest reaches the API server` };
  if (wrongEntry) return { stale: true, ignoresPings: peer !== undefined, because: silent };

  if (peer && !peer.endpointAnswers) {
    const because = `${silent}, and does not answer ${peer.node} either`;
    return { stale: undefined, because, remedy: `Check that the gateway ${gateway} is up.` };
  }
  if (!reused) {
    const because = `${silent}, but no earlier holder of the address is on record, and no healthy neighbour shows that it answers pings at all`;
    return {
      stale: undefined,
      because,
      remedy: `Compare the gateway's ARP entry for ${address} with the guest's MAC.`,
    };
  }
  const because = peer
    ? `The guest at ${address} cannot reach the API server, and ${peer.node} on the same segment can`
    : silent;
  return { stale: true, ignoresPings: peer !== undefined, because };
}
