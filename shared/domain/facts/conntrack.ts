import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { IpAddress } from "./network.ts";

/** One for each cluster IP of a Service with a UDP port. */
export const UdpService = z.object({
  namespace: z.string(),
  name: z.string(),
  address: IpAddress,
  ports: z.array(z.number()),
  /** All of them, since one that is not ready may still serve. */
  endpoints: z.array(z.string()),
  hasReady: z.boolean(),
});
export type UdpService = z.infer<typeof UdpService>;

export const udpServices = defineFact({
  name: "udp-services",
  args: z.void(),
  value: z.array(UdpService),
  describe: () => "the Services with a UDP port",
});

/** The UDP flows to one address and port that conntrack sends to one place. */
export const Translation = z.strictObject({
  address: IpAddress,
  port: z.number().int().min(1).max(65_535),
  /** It is `address` itself for flows that were not translated. */
  leadsTo: IpAddress,
});
export type Translation = z.infer<typeof Translation>;

export const isSameTranslation = (a: Translation) => (b: Translation) =>
  a.address === b.address && a.port === b.port && a.leadsTo === b.leadsTo;

export const TrackedFlows = Translation.extend({
  flows: z.number(),
  answered: z.boolean(),
  client: z.string(),
  /** The longest time-out among them, in seconds. Each packet sets its flow's back. */
  expiresIn: z.number(),
});
export type TrackedFlows = z.infer<typeof TrackedFlows>;

export const udpTranslations = defineFact({
  name: "udp-translations",
  args: z.object({ node: z.string(), addresses: z.array(IpAddress) }),
  value: z.array(TrackedFlows),
  describe: ({ node }) => `the UDP conntrack entries of ${node}`,
});
