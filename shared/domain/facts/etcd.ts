import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { Server } from "./control-plane.ts";

/** How many there were since the member started, and how many of them were bad. */
export const Tally = z.object({ all: z.number(), bad: z.number() });
export type Tally = z.infer<typeof Tally>;

/** In seconds. Each is the last bound of etcd's histogram below the threshold of its own alert. */
export const SLOW_ABOVE = { fsyncs: 0.256, commits: 0.128, roundTrips: 0.1024, requests: 0.1 };

export const RunningMember = z.object({
  up: z.literal(true),
  /** In hexadecimal, as etcdctl prints it. */
  id: z.string(),
  startedAt: z.number(),
  hasLeader: z.boolean(),
  isLeader: z.boolean(),
  alarms: z.array(z.string()),
  sizeBytes: z.number(),
  inUseBytes: z.number(),
  quotaBytes: z.number(),
  /** The ids of the members to which it has a connection. */
  peers: z.array(z.string()),
  /** The voting members. Only its JSON gateway tells, and only through that can it be repaired. */
  members: z.array(z.object({ id: z.string(), name: z.string(), host: z.string() })).optional(),
  leaderChanges: z.number(),
  failedProposals: z.number(),
  failedRequests: Tally,
  /** etcd times its requests only with --metrics=extensive. */
  slow: z.object({ fsyncs: Tally, commits: Tally, roundTrips: Tally, requests: Tally.optional() }),
});
export type RunningMember = z.infer<typeof RunningMember>;

export const EtcdMember = z.discriminatedUnion("up", [
  RunningMember,
  z.object({ up: z.literal(false), said: z.string(), hangs: z.boolean().optional() }),
]);
export type EtcdMember = z.infer<typeof EtcdMember>;

/** As the member on that host tells it. Absent where there is none. */
export const etcdMember = defineFact({
  name: "etcd-member",
  args: Server,
  value: EtcdMember,
  describe: ({ node }) => `the etcd member on ${node}`,
});

/** What a compaction would leave. The values are counted on the host, and never leave it. */
export const etcdContents = defineFact({
  name: "etcd-contents",
  args: Server,
  value: z.object({
    keys: z.number(),
    bytes: z.number(),
    largest: z.array(z.object({ prefix: z.string(), bytes: z.number() })),
  }),
  describe: ({ node }) => `the size of the live keys in etcd on ${node}`,
});

export const SNAPSHOT_FOLDER = "/var/lib/kubemend/etcd-snapshots";

export const Room = z.object({ mount: z.string(), freeBytes: z.number(), totalBytes: z.number() });
export type Room = z.infer<typeof Room>;

export const etcdRoom = defineFact({
  name: "etcd-room",
  args: Server,
  value: z.object({ data: Room, snapshots: Room }),
  describe: ({ node }) => `the free disk space for etcd on ${node}`,
});

/** A kubelet evicts pods once less than a tenth of its disk is free, so a snapshot must leave that. */
export const spareBytes = ({ freeBytes, totalBytes }: Room) => Math.max(0, freeBytes - totalBytes / 10);

/** When each new leader was elected, in epoch milliseconds, going by the member's log. */
export const etcdElections = defineFact({
  name: "etcd-elections",
  args: Server,
  value: z.array(z.number()),
  describe: ({ node }) => `the elections in the log of etcd on ${node}`,
});
