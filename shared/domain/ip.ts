import ipaddr from "ipaddr.js";
import { z } from "zod";

export const Family = z.enum(["IPv4", "IPv6"]);
export type Family = z.infer<typeof Family>;

/** Of an address or a CIDR. */
export const isIpv6 = (address: string): boolean => address.includes(":");

export const familyOf = (address: string): Family => (isIpv6(address) ? "IPv6" : "IPv4");

/** The usual spelling of an address. Undefined for anything else, and for the odd forms such as 0x7f.1. */
export function asAddress(text: string): string | undefined {
  const valid =
    ipaddr.IPv4.isValidFourPartDecimal(text) || (ipaddr.IPv6.isValid(text) && !text.includes("%"));
  return valid ? ipaddr.process(text).toString() : undefined;
}

/** The name that ipaddr.js gives its range, such as `loopback`, `linkLocal` or `unicast`. */
export const addressType = (address: string): string => ipaddr.parse(address).range();

export const DnsName = z
  .string()
  .max(253)
  .regex(/^\w[\w-]{0,62}(\.\w[\w-]{0,62})*$/, "must be a DNS name");

/** A name as a resolver takes it, where a final dot turns the search list off. */
export const QueryName = z
  .string()
  .refine((name) => DnsName.safeParse(name.replace(/\.$/, "")).success, "must be a DNS name");

export const inFamily = (addresses: readonly string[], family: Family): string | undefined =>
  addresses.find((address) => familyOf(address) === family);

/** The bytes of the IP header, and of the ICMP or UDP header behind it. */
export const headerBytes = (address: string): number => (isIpv6(address) ? 48 : 28);

/** As a URL or socat writes it. Port 0 stands for none, as in a ping. */
export function withPort(address: string, port: number): string {
  if (!port) return address;
  return `${isIpv6(address) ? `[${address}]` : address}:${port}`;
}

/** The network of an address with its prefix length. */
export function networkOf(cidr: string): string {
  const kind = isIpv6(cidr) ? ipaddr.IPv6 : ipaddr.IPv4;
  return `${kind.networkAddressFromCIDR(cidr)}/${cidr.split("/")[1]}`;
}

/** The bits of a network's prefix, behind its family. Undefined for what is neither an address nor a CIDR. */
function prefixOf(text: string): string | undefined {
  const cidr = text.includes("/") ? text : `${text}/${isIpv6(text) ? 128 : 32}`;
  if (!ipaddr.isValidCIDR(cidr)) return undefined;
  const [address, length] = ipaddr.parseCIDR(cidr);
  const bits = address.toByteArray().map((byte) => byte.toString(2).padStart(8, "0"));
  return `${familyOf(text)}${bits.join("").slice(0, length)}`;
}

export const isAddressOrCidr = (text: string): boolean => prefixOf(text) !== undefined;

/** Whether an address, or a whole CIDR, lies in a range. */
export function isWithin(inner: string, range: string): boolean {
  const [part, whole] = [prefixOf(inner), prefixOf(range)];
  return part !== undefined && whole !== undefined && part.startsWith(whole);
}

/** The length of a prefix as `ip` prints it, if the address lies in it. It may be one address, `default` or `all`. */
export function matchLength(address: string, prefix: string): number | undefined {
  if (prefix === "default" || prefix === "all") return 0;
  return isWithin(address, prefix) ? Number(prefix.split("/")[1] ?? (isIpv6(prefix) ? 128 : 32)) : undefined;
}

/** Looks up the most specific route for an address or a CIDR. A look-up does not scan the table. */
export function routeFinder<T extends { dst: string }>(
  table: readonly T[],
  family: Family = "IPv4",
): (destination: string) => T | undefined {
  // Of equal routes, ip lists the one with the best metric first.
  const byPrefix = new Map(
    table.toReversed().map((route) => [route.dst === "default" ? family : prefixOf(route.dst), route]),
  );
  return (destination) => {
    for (let prefix = prefixOf(destination); prefix; prefix = prefix.slice(0, -1)) {
      const route = byPrefix.get(prefix);
      if (route) return route;
    }
    return undefined;
  };
}
