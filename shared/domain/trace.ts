import { z } from "zod";
import { Advice } from "./advice.ts";
import { RecordedFact } from "./evidence.ts";

export const FlowProtocol = z.enum(["tcp", "udp", "icmp"]);
export type FlowProtocol = z.infer<typeof FlowProtocol>;

export const TraceRequest = z.object({
  from: z.string(),
  to: z.string(),
  /** Without it, that of the Service's port, or TCP where there is a port, or ICMP. */
  protocol: FlowProtocol.optional(),
  /** Of the whole IP packet. `full` is the MTU of the sender's device. */
  size: z.union([z.number().int(), z.literal("full")]).optional(),
  family: z.union([z.literal(4), z.literal(6)]).optional(),
});
export type TraceRequest = z.infer<typeof TraceRequest>;

/** A size as a person types it. What is no number becomes 0, which a trace refuses with the range that it takes. */
export const readSize = (text: string | undefined): TraceRequest["size"] =>
  text === undefined || text === "full" ? text : /^\d{1,9}$/.test(text) ? Number(text) : 0;

export const Direction = z.enum(["request", "reply"]);
export type Direction = z.infer<typeof Direction>;

export const Hop = z.object({
  node: z.string().nullable(),
  /** As NAMESPACE/NAME, for a hop inside a pod. */
  pod: z.string().optional(),
  direction: Direction,
  summary: z.string(),
});
export type Hop = z.infer<typeof Hop>;

export const Drop = Hop.extend({
  mechanism: z.enum([
    "dns",
    "service",
    "no-listener",
    "policy",
    "netfilter",
    "route",
    "rp-filter",
    "forwarding",
    "neighbour",
    "mtu",
    "conntrack",
    "tc",
    "fabric",
    "other",
  ]),
  rule: z.string().nullable(),
  owner: z.string(),
  cure: Advice,
  /** The packet that a rule or the fabric stopped. `tunnel` marks one that carries the flow's inside it. */
  packet: z
    .object({
      protocol: z.string(),
      source: z.string(),
      destination: z.string(),
      port: z.number(),
      tunnel: z.boolean(),
    })
    .optional(),
  /** Set where firewalld stops it only because nothing in its zone admits it. */
  closedZone: z
    .object({ name: z.string(), hook: z.enum(["input", "forward"]) })
    .partial({ name: true })
    .optional(),
});
export type Drop = z.infer<typeof Drop>;

/** A stretch of the path that could not be seen, and how to look there. */
export const Unseen = z.object({ summary: z.string(), advice: Advice });
export type Unseen = z.infer<typeof Unseen>;

export const Trace = z.object({
  result: z.enum(["delivered", "dropped", "unsure"]),
  /** The flow, in words. */
  flow: z.string(),
  hops: z.array(Hop),
  drop: Drop.nullable(),
  /** Further obstacles, which the packet would meet once `drop` is cured. */
  behind: z.array(Drop),
  unseen: z.array(Unseen),
  notes: z.array(z.string()),
  findings: z.array(z.never()),
  plan: z.null(),
});
export type Trace = z.infer<typeof Trace>;

/** What `trace --json` adds, so that `replay` can reach the same answer offline. */
export const RecordedTrace = z.object({
  recording: z.object({ request: TraceRequest, facts: z.array(RecordedFact) }),
});
export type RecordedTrace = z.infer<typeof RecordedTrace>;
