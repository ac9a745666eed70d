import ipaddr from "ipaddr.js";
import { z } from "zod";

export const Family = z.enum(["IPv4", "IPv6"]);
export type Family = z.infer<typeof Family>;

/** Of an address or a CIDR. */
export const familyOf = (address: string): Family => (address.includes(":") ? "IPv6" : "IPv4");

export const inFamily = (addresses: readonly string[], family: Family): string | undefined =>
  addresses.find((address) => familyOf(address) === family);

/** The bytes of the IP header, and of the ICMP or UDP header behind it. */
export const headerBytes = (address: string): number => (familyOf(address) === "IPv6" ? 48 : 28);

/** As a URL or socat writes it. */
export const withPort = (address: string, port: number): string =>
  `${familyOf(address) === "IPv6" ? `[${address}]` : address}:${port}`;

/** The network of an address with its prefix length. */
export function networkOf(cidr: string): string {
  const kind = familyOf(cidr) === "IPv6" ? ipaddr.IPv6 : ipaddr.IPv4;
  return `${kind.networkAddressFromCIDR(cidr)}/${cidr.split("/")[1]}`;
}

/** The bits of a network's prefix, behind its family. Undefined for what is neither an address nor a CIDR. */
function prefixOf(text: string): string | undefined {
  const cidr = text.includes("/") ? text : `${text}/${familyOf(text) === "IPv6" ? 128 : 32}`;
  if (!ipaddr.isValidCIDR(cidr)) return undefined;
  const [address, length] = ipaddr.parseCIDR(cidr);
  const bits = address.toByteArray().map((byte) => byte.toString(2).padStart(8, "0"));
  return `${familyOf(text)}${bits.join("").slice(0, length)}`;
}

/** Whether an address, or a whole CIDR, lies in a range. */
export function isWithin(inner: string, range: string): boolean {
  const [part, whole] = [prefixOf(inner), prefixOf(range)];
  return part !== undefined && whole !== undefined && part.startsWith(whole);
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
