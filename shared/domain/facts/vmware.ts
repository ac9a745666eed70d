import { z } from "zod";
import { defineFact } from "../evidence.ts";

export const TroubledHost = z.object({
  vcenter: z.string(),
  name: z.string(),
  /** This cluster's nodes that run on it. */
  nodes: z.array(z.string()),
  /** vCenter's `connectionState`, if vCenter could be asked. */
  connection: z.string().optional(),
  /** The last event that reported the trouble. `notedAt` is by the store's clock. */
  event: z.object({ name: z.string(), notedAt: z.number() }).optional(),
});
export type TroubledHost = z.infer<typeof TroubledHost>;

/** ESXi hosts under this cluster that vCenter has lost, or that reported the loss of their network. */
export const lostHosts = defineFact({
  name: "lost-hosts",
  args: z.void(),
  value: z.array(TroubledHost),
  describe: () => "the ESXi hosts under the cluster",
});

export const hostsEnteringMaintenance = defineFact({
  name: "hosts-entering-maintenance",
  args: z.void(),
  value: z.array(TroubledHost),
  describe: () => "ESXi hosts that are entering maintenance",
});

export const FailedEdge = z.object({
  manager: z.string(),
  name: z.string(),
  alarms: z.array(z.object({ name: z.string(), summary: z.string(), raisedAt: z.number().optional() })),
  /** This cluster's nodes whose segment is routed by it. */
  nodes: z.array(z.string()),
});
export type FailedEdge = z.infer<typeof FailedEdge>;

export const failedEdges = defineFact({
  name: "failed-edges",
  args: z.void(),
  value: z.array(FailedEdge),
  describe: () => "the NSX edges in front of the cluster",
});

/** One entry for each edge that has one. `absent` when no configured NSX has the address's segment. */
export const gatewayArpEntries = defineFact({
  name: "gateway-arp-entries",
  args: z.object({ address: z.ipv4() }),
  value: z.array(z.object({ edge: z.string(), mac: z.string() })),
  describe: ({ address }) => `the gateway's ARP entry for ${address}`,
});

export const VmRef = z.strictObject({
  vcenter: z.string(),
  id: z.string(),
  uuid: z.string(),
  name: z.string(),
});
export type VmRef = z.infer<typeof VmRef>;

export const NodeVm = z.object({
  ref: VmRef,
  power: z.string(),
  /** Unless it is `connected`, `power` is only what vCenter last knew. */
  connection: z.string(),
  lastPowerEvent: z.object({ name: z.string(), by: z.string(), at: z.string() }).optional(),
  /** Running VMs that have the node's address now. */
  addressTakenBy: z.array(z.string()),
});
export type NodeVm = z.infer<typeof NodeVm>;

/** `absent` when no configured vCenter has a VM with the node's UUID. */
export const vmOfNode = defineFact({
  name: "vm-of-node",
  args: z.object({ node: z.string() }),
  value: NodeVm,
  describe: ({ node }) => `the VM of ${node}`,
});

/** The provider ID is the better source, since some guests read the first half of their UUID backwards. */
export function biosUuidOf(
  providerId: string | undefined,
  systemUuid: string | undefined,
): string | undefined {
  return (/^vsphere:\/\/(.+)/.exec(providerId ?? "")?.[1] ?? systemUuid)?.toLowerCase() || undefined;
}
