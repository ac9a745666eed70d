import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { MachineName } from "./machines.ts";

export const DeviceName = z.string().regex(/^\w[\w.:@-]{0,14}$/);

/** Where a Machine's guest is thought to be. `macs` are the VM's own, if a provider has told them. */
export const GuestAddress = z.object({ machine: MachineName, address: z.ipv4(), macs: z.array(z.string()) });
export type GuestAddress = z.infer<typeof GuestAddress>;

export const Guest = z.object({
  hostname: z.string(),
  /** Why it is not the Machine's guest. Nothing but this look is then run in it. */
  stranger: z.string().optional(),
  /** The node that kubemend jumped through. */
  via: z.string().optional(),
  nic: z.object({ name: DeviceName, mac: z.string(), prefixLength: z.number() }).optional(),
  /** Of the default route, if that leaves by this NIC. */
  gateway: z.string().optional(),
});
export type Guest = z.infer<typeof Guest>;

export const guestAt = defineFact({
  name: "guest",
  args: GuestAddress,
  value: Guest,
  describe: ({ address }) => `the guest at ${address}`,
});

export const WayOut = z.object({
  gatewayAnswers: z.boolean(),
  /** Unset when the Cluster names no endpoint, or the host cannot try one. */
  endpointAnswers: z.boolean().optional(),
});
export type WayOut = z.infer<typeof WayOut>;

export const guestWayOut = defineFact({
  name: "guest-way-out",
  args: GuestAddress,
  value: WayOut,
  describe: ({ address }) => `the path from ${address} to its gateway and API server`,
});

/** The MACs of other hosts that claim the guest's address. Asking changes no ARP cache. */
export const rivalMacs = defineFact({
  name: "rival-macs",
  args: GuestAddress,
  value: z.array(z.string()),
  describe: ({ address }) => `other holders of ${address}`,
});

export const JoinAttempt = z.object({
  state: z.enum(["waiting", "running", "gave-up", "done"]),
  /** kubeadm's last error, with no token in it. */
  error: z.string().optional(),
  /** `network` and `token` are the two ways in which discovery fails with the same first words. */
  failure: z.enum(["network", "token", "other"]).optional(),
  tokenId: z.string().optional(),
});
export type JoinAttempt = z.infer<typeof JoinAttempt>;

export const joinAttempt = defineFact({
  name: "join-attempt",
  args: GuestAddress,
  value: JoinAttempt,
  describe: ({ address }) => `kubeadm's progress on ${address}`,
});

/** The control: the same path from a healthy node on the guest's segment. `absent` when there is none. */
export const neighbourWayOut = defineFact({
  name: "neighbour-way-out",
  args: GuestAddress,
  value: WayOut.extend({ node: z.string(), reachesGuest: z.boolean() }),
  describe: ({ address }) => `the path to the gateway from a neighbour of ${address}`,
});

/** Who answers a healthy neighbour's ARP request for the address. It needs no way into the guest. */
export const answeringMacs = defineFact({
  name: "answering-macs",
  args: GuestAddress,
  value: z.object({ node: z.string(), macs: z.array(z.string()) }),
  describe: ({ address }) => `who answers for ${address} on its segment`,
});
