import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { QueryName } from "../ip.ts";
import { FlowProtocol } from "../trace.ts";
import { IpAddress } from "./network.ts";

const Port = z.number().int().min(0).max(65_535);
export const DeviceName = z.string().regex(/^\w[\w.@-]{0,14}$/);
const NftName = z.string().regex(/^[^\s;"{}#$-][^\s;"{}#$]*$/);

/** A network namespace: that of the process `pid`, or the node's own for 0. */
const Namespace = z.object({ node: z.string(), pid: z.number().int().nonnegative() });

export const Device = z.object({
  ifindex: z.number(),
  ifname: z.string(),
  flags: z.array(z.string()).default([]),
  mtu: z.number(),
  address: z.string().optional(),
  master: z.string().optional(),
  /** A veth's other end: by name in the same namespace, and by index in another. */
  link: z.string().nullish(),
  link_index: z.number().optional(),
  linkinfo: z
    .object({
      info_kind: z.string().optional(),
      info_data: z.object({ id: z.unknown().optional(), port: z.number().optional() }).optional(),
    })
    .optional(),
  addr_info: z.array(z.object({ local: z.string().default(""), scope: z.string().default("") })).default([]),
});
export type Device = z.infer<typeof Device>;

export const Stack = z.object({
  /** The address by which a pod was found. It is empty for the node itself. */
  pod: z.string(),
  pid: z.number(),
  devices: z.array(Device),
  /** An address of `*` takes both families. */
  listeners: z.array(z.object({ protocol: z.string(), address: z.string(), port: z.number() })),
  resolver: z.object({ nameservers: z.array(z.string()), search: z.array(z.string()), ndots: z.number() }),
  hosts: z.array(z.array(z.string())),
});
export type Stack = z.infer<typeof Stack>;

/** The node's own network stack, and those of the pods with these addresses that it could find. */
export const networkStacks = defineFact({
  name: "network-stacks",
  args: z.object({ node: z.string(), pods: z.array(IpAddress) }),
  value: z.array(Stack),
  describe: ({ node }) => `the network namespaces on ${node}`,
});

export const Packet = z.object({
  source: z.string(),
  destination: z.string(),
  protocol: z.string(),
  /** An echo's identifier counts as its sender's port. */
  sourcePort: z.number(),
  port: z.number(),
  length: z.number(),
  ttl: z.number(),
  iif: z.string().optional(),
  oif: z.string().optional(),
  mac: z.string().optional(),
  flags: z.string().optional(),
});
export type Packet = z.infer<typeof Packet>;

/** One packet's way through one base chain. */
export const Visit = z.object({
  /** Tells one packet from another in this namespace. It outlasts address translation, but not a change of device. */
  id: z.string(),
  family: z.string(),
  table: z.string(),
  packet: Packet,
  mark: z.number().optional(),
  /** Set in the trace's own chains, which stand at the start, after destination NAT, and at the end of a hook. */
  checkpoint: z.object({ hook: z.string(), at: z.enum(["start", "middle", "end"]) }).optional(),
  /** Set on a tunnel's packet that carries one of the traced ports. */
  carries: z.object({ direction: z.enum(["request", "reply"]), port: z.number() }).optional(),
  /** The rules that matched, in order. A chain's policy has no `rule`. */
  steps: z.array(
    z.object({
      chain: z.string(),
      rule: z.string().optional(),
      handle: z.number().optional(),
      verdict: z.string(),
    }),
  ),
});
export type Visit = z.infer<typeof Visit>;

export const Sighting = z.object({
  /** Why packets could not be watched here. */
  blind: z.object({ reason: z.string(), remedy: z.string() }).optional(),
  /** Whether the kernel can show a packet as it leaves a device. */
  seesEgress: z.boolean().default(false),
  visits: z.array(Visit).default([]),
  /** The tables of iptables-legacy. `rules` has those whose counters rose, and is missing if nothing can read them. */
  legacy: z
    .array(
      z.object({
        table: z.string(),
        chains: z.array(z.string()),
        policies: z.record(z.string(), z.string()),
        rules: z.array(z.object({ text: z.string(), packets: z.number() })).optional(),
      }),
    )
    .default([]),
  /** The qdiscs and filters that dropped or took packets meanwhile, and all eBPF filters. */
  queues: z
    .array(
      z.object({
        device: z.string(),
        side: z.enum(["ingress", "egress", "both"]),
        kind: z.enum(["qdisc", "filter"]),
        text: z.string(),
        packets: z.number(),
        /** Whether packets still wait in it. */
        backlog: z.boolean().default(false),
      }),
    )
    .default([]),
  /** The kernel's counters of errors that rose meanwhile, under nstat's names. */
  counters: z.record(z.string(), z.number()).default({}),
});
export type Sighting = z.infer<typeof Sighting>;

export const Sending = z.object({
  protocol: FlowProtocol,
  address: IpAddress,
  port: Port,
  /** How many flows to start, from neighbouring source ports. */
  flows: z.number().int().min(1).max(12),
  waitMs: z.number().int().min(100).max(5000),
  /** Repeats an earlier flow, which conntrack translates as before. `translated` are the ports that it got. */
  repeat: z.object({ port: Port, translated: z.array(Port).max(4) }).optional(),
  /** Pads a SYN or an echo request to this many bytes, and forbids fragments. */
  padded: z.object({ size: z.number().int().min(68).max(65_535), source: IpAddress }).optional(),
  /** The name to ask for, by UDP. */
  query: QueryName.optional(),
});
export type Sending = z.infer<typeof Sending>;

export const Sent = z.object({
  port: z.number(),
  outcome: z.enum(["answered", "refused", "silent", "failed"]),
  error: z.string().optional(),
});
export type Sent = z.infer<typeof Sent>;

export const Watched = Namespace.extend({ devices: z.array(DeviceName).max(200), bridged: z.boolean() });
export type Watched = z.infer<typeof Watched>;

/** Sends from the first of `places`, and watches in all of them. `sightings` are in the same order. */
export const watchedFlow = defineFact({
  name: "watched-flow",
  args: Sending.extend({ places: z.array(Watched).min(1), tunnelPorts: z.array(Port) }),
  value: z.object({ sent: z.array(Sent), sightings: z.array(Sighting) }),
  describe: ({ protocol, address }) => `the way of ${protocol.toUpperCase()} packets to ${address}`,
});

const Lines = z.array(z.string()).default([]);
const Server = z.object({ address: z.string(), port: z.number() });

export const Routing = z.object({
  /** The answer of `ip route get`, or its error. */
  chosen: z.string(),
  rules: Lines,
  /** From every table, the routes that cover the destination, and those that cover the source. */
  routes: Lines,
  routesBack: Lines,
  neighbours: Lines,
  fdb: Lines,
  bridgePorts: Lines,
  ipsec: Lines,
  /** The virtual servers at the destination. It is missing where IPVS is not loaded, or could not be read. */
  ipvs: z.array(Server.extend({ protocol: z.string(), servers: z.array(Server) })).optional(),
  sysctls: z.record(z.string(), z.number()),
});
export type Routing = z.infer<typeof Routing>;

export const RoutingQuestion = Namespace.extend({
  destination: IpAddress,
  source: IpAddress.optional(),
  iif: DeviceName.optional(),
  mark: z.number().int().optional(),
  ports: z.object({ protocol: z.enum(["tcp", "udp"]), from: Port, to: Port }).optional(),
});
export type RoutingQuestion = z.infer<typeof RoutingQuestion>;

export const routing = defineFact({
  name: "routing",
  args: RoutingQuestion,
  value: Routing,
  describe: ({ node, destination }) => `the routes to ${destination} on ${node}`,
});

export const ChainQuestion = Namespace.extend({ family: NftName, table: NftName, chain: NftName });

export const chainListing = defineFact({
  name: "chain-listing",
  args: ChainQuestion,
  value: z.object({
    /** The handles of the chain's rules, in order. */
    handles: z.array(z.number()),
    /** The same rules as iptables prints them, if the table is one of its own. */
    iptables: z.array(z.string()).optional(),
    /** The table's other chains, which tell who manages it. */
    chains: z.array(z.string()),
    /** firewalld's rules for forwarded packets. It is missing unless firewalld runs. */
    firewalld: z.array(z.string()).optional(),
  }),
  describe: ({ node, chain }) => `the chain ${chain} on ${node}`,
});

export const udpEntries = defineFact({
  name: "udp-conntrack-entries",
  args: z.object({ node: z.string(), source: IpAddress, address: IpAddress, port: Port }),
  value: z.array(z.object({ text: z.string(), leadsTo: z.string() })),
  describe: ({ node, address }) => `the conntrack entries for ${address} on ${node}`,
});

export const LookUp = Namespace.extend({
  server: IpAddress,
  type: z.enum(["A", "AAAA"]),
  names: z.array(QueryName).max(33),
  waitSeconds: z.number().int().min(1).max(5),
});

/** `status` is the server's, such as NXDOMAIN, and empty if it did not answer. */
export const nameLookUp = defineFact({
  name: "name-look-up",
  args: LookUp,
  value: z.array(z.object({ name: z.string(), status: z.string(), addresses: z.array(z.string()) })),
  describe: ({ server }) => `the answer of the resolver ${server}`,
});
