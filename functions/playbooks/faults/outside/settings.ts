import { z } from "zod";
import { IpAddress } from "../../../../shared/domain/facts/network.ts";
import { addressType, DnsName } from "../../../../shared/domain/ip.ts";

export interface Endpoint {
  address: string;
  port?: number;
}

/** An address, `address:port` or `[address]:port`. */
export function parseEndpoint(text: string): Endpoint | undefined {
  if (IpAddress.safeParse(text).success) return { address: text };
  const [, six, four, port] = /^(?:\[(.+)\]|([\d.]+)):(\d+)$/.exec(text) ?? [];
  const address = IpAddress.safeParse(six ?? four).data;
  return address && Number(port) >= 1 && Number(port) <= 65_535 ? { address, port: Number(port) } : undefined;
}

/** Whether it can be one host beyond the node. A cloud's metadata service is link-local. */
export const isBeyondNode = (address: string): boolean =>
  !["loopback", "linkLocal", "multicast", "broadcast", "unspecified", "ipv4Mapped"].includes(
    addressType(address),
  );

const Target = z.string().refine((text) => {
  const endpoint = parseEndpoint(text);
  return endpoint !== undefined && isBeyondNode(endpoint.address);
}, "must be a host's address, with or without a TCP port, such as 10.0.3.4:443, and not loopback or link-local");

export const Settings = z.strictObject({
  /** Outside names that pods must be able to resolve. */
  names: z.array(DnsName).max(5).default([]),
  /** Outside addresses that pods must reach if their node does. One without a port is pinged. */
  targets: z.array(Target).max(10).default([]),
});
export type Settings = z.infer<typeof Settings>;
