import ipaddr from "ipaddr.js";

export const isSix = (address: string): boolean => address.includes(":");

/** The usual spelling of an address. Undefined for anything else, and for the odd forms such as 0x7f.1. */
export function asAddress(text: string): string | undefined {
  const valid =
    ipaddr.IPv4.isValidFourPartDecimal(text) || (ipaddr.IPv6.isValid(text) && !text.includes("%"));
  return valid ? ipaddr.process(text).toString() : undefined;
}

/** The length of a range's prefix if it covers the address. A range may be one address, `default` or `all`. */
export function coverage(range: string, address: string): number | undefined {
  if (range === "default" || range === "all") return 0;
  const cidr = range.includes("/") ? range : `${range}/${isSix(range) ? 128 : 32}`;
  if (!ipaddr.isValidCIDR(cidr) || isSix(range) !== isSix(address)) return undefined;
  const parsed = ipaddr.parseCIDR(cidr);
  return ipaddr.parse(address).match(parsed) ? parsed[1] : undefined;
}

export const covers = (range: string, address: string): boolean => coverage(range, address) !== undefined;

export const kindOf = (address: string): string => ipaddr.parse(address).range();

export function withPort(address: string, port: number): string {
  if (!port) return address;
  return isSix(address) ? `[${address}]:${port}` : `${address}:${port}`;
}

/** The word after `key` in a line that a tool printed. */
export function after(line: string | undefined, key: string): string | undefined {
  const words = line?.split(" ") ?? [];
  return words.includes(key) ? words[words.indexOf(key) + 1] : undefined;
}
