import type { Evidence } from "../../../../shared/domain/evidence.ts";
import type { WayOut } from "../../../../shared/domain/facts/guests.ts";

export interface Observations {
  address: string;
  gateway: string;
  guest: WayOut;
  neighbour: Evidence<WayOut & { node: string; reachesGuest: boolean }>;
  /** Another Machine gave the address up a short while ago. */
  reused: boolean;
  /** NSX shows another MAC for the address. */
  wrongEntry: boolean;
}

export type Reading =
  | { stale: true; ignoresPings: boolean; because: string }
  | { stale: false; because: string }
  | { stale: undefined; because: string; remedy: string };

/** Whether a silent gateway is silent because it sends its replies to an old MAC. */
export function readGateway({
  address,
  gateway,
  guest,
  neighbour,
  reused,
  wrongEntry,
}: Observations): Reading {
  if (guest.gatewayAnswers)
    return { stale: false, because: `The gateway ${gateway} answers the guest at ${address}` };
  const peer = neighbour.state === "present" ? neighbour.value : undefined;
  const silent = `The gateway ${gateway} does not answer the guest at ${address}`;

  if (peer && !peer.reachesGuest) {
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
