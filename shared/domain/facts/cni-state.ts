import { z } from "zod";
import { defineFact } from "../evidence.ts";

/** Absolute, with no part that starts with a dot. */
export const HostPath = z.string().regex(/^(\/\w[\w.:@+-]*)+$/);
export const FileName = z.string().regex(/^\w[\w.:@+-]*$/);

const InFolder = z.object({ node: z.string(), folder: HostPath });

export const CniConfig = z.object({
  file: z.string(),
  sha256: z.string(),
  /** The network's name, and the type of its first plugin. A file that does not parse has neither. */
  network: z.string().optional(),
  type: z.string().optional(),
  /** The network to which a plugin such as Multus hands the pod. */
  delegate: z.string().optional(),
});
export type CniConfig = z.infer<typeof CniConfig>;

/** In the runtime's order: it uses the first. */
export const cniConfigs = defineFact({
  name: "cni-configs",
  args: InFolder,
  value: z.array(CniConfig),
  describe: ({ node }) => `the CNI configs of ${node}`,
});

export const USUAL_TOKEN_FILE = "calico-kubeconfig";

/** Times are in epoch milliseconds. The token itself never leaves the node. */
export const cniCredentials = defineFact({
  name: "cni-credentials",
  // `file` is left out for the usual one, as it is in stored evidence.
  args: InFolder.extend({ file: FileName.optional() }),
  value: z.object({ writtenAt: z.number(), expiresAt: z.number().optional() }),
  describe: ({ node }) => `the age of the CNI's kubeconfig on ${node}`,
});

export const Lease = z.object({
  address: z.string(),
  sandbox: z.string(),
  sha256: z.string(),
  ageMs: z.number(),
});
export type Lease = z.infer<typeof Lease>;

/** The host-local plugin's files, one for each address that it has handed out. */
export const hostLocalLeases = defineFact({
  name: "host-local-leases",
  args: InFolder,
  value: z.array(Lease),
  describe: ({ node }) => `the pod addresses in use on ${node}`,
});

/** `absent` on a node that has no crictl. */
export const sandboxIds = defineFact({
  name: "sandbox-ids",
  args: z.object({ node: z.string() }),
  value: z.array(z.string()),
  describe: ({ node }) => `the pod sandboxes of ${node}`,
});

/** Calico's IPAM blocks, checked against the pods and nodes that exist. `absent` when it has none. */
export const calicoAllocations = defineFact({
  name: "calico-allocations",
  args: z.void(),
  value: z.array(
    z.object({
      cidr: z.string(),
      used: z.number(),
      free: z.number(),
      /** The owners that are gone: "pod web/shop-1", "node n7". */
      orphans: z.array(z.string()),
    }),
  ),
  describe: () => "Calico's address allocations",
});

export const BgpSession = z.object({
  name: z.string(),
  peer: z.string(),
  peerAs: z.string().optional(),
  state: z.string(),
  lastError: z.string().optional(),
});
export type BgpSession = z.infer<typeof BgpSession>;

/** From BIRD's control socket in that folder. Only the first 50 that are not established are listed. */
export const bgpSessions = defineFact({
  name: "bgp-sessions",
  args: InFolder,
  value: z.object({ established: z.number(), down: z.array(BgpSession) }),
  describe: ({ node }) => `the BGP sessions of ${node}`,
});
