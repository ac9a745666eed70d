import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { listOf } from "../text.ts";

export const TunnelEnd = z.object({ node: z.string(), tunnelAddress: z.ipv4() });

/** `to` is the node under test: it receives before it has sent. */
export const TunnelPair = z.object({ from: TunnelEnd, to: TunnelEnd });
export type TunnelPair = z.infer<typeof TunnelPair>;

export const PairResult = TunnelPair.extend({
  first: z.boolean(),
  /** After a first ping that failed: the other way, then the first way again. Only a few pairs are followed up. */
  followUp: z.object({ back: z.boolean(), again: z.boolean() }).optional(),
});
export type PairResult = z.infer<typeof PairResult>;

/** Pings tunnel addresses in a fixed order. It wakes the tunnels that it tests, so it cannot be repeated at once. */
export const ipipExperiment = defineFact({
  name: "ipip-experiment",
  args: z.array(TunnelPair),
  value: z.array(PairResult),
  describe: (pairs) => `the first ping through the IPIP tunnel to ${listOf(pairs.map(({ to }) => to.node))}`,
});

export const PodPlacement = z.object({
  allowed: z.boolean(),
  namespace: z.string(),
  image: z.string(),
  imagePullSecrets: z.array(z.string()),
  priorityClassName: z.string().optional(),
});
export type PodPlacement = z.infer<typeof PodPlacement>;

/** The cluster's `nodeAccess`, for a workaround that runs as pods. */
export const podPlacement = defineFact({
  name: "pod-placement",
  args: z.void(),
  value: PodPlacement,
  describe: () => "the configured image and namespace",
});

/** At most 50, the latest first. */
export const failedJobs = defineFact({
  name: "failed-jobs",
  args: z.void(),
  value: z.array(z.object({ namespace: z.string(), name: z.string(), reason: z.string(), at: z.number() })),
  describe: () => "the Jobs that have failed",
});
