import ipaddr from "ipaddr.js";

/** Reads an address, a CIDR or ip's "default". Anything else, IPv6 included, gives undefined. */
function parseRange(text: string): [ipaddr.IPv4, number] | undefined {
  const cidr = text === "default" ? "0.0.0.0/0" : text.includes("/") ? text : `${text}/32`;
  return ipaddr.IPv4.isValidCIDR(cidr) ? ipaddr.IPv4.parseCIDR(cidr) : undefined;
}

/** Whether an address, or a whole CIDR, lies in a range. */
export function isWithin(inner: string, range: string): boolean {
  const [part, whole] = [parseRange(inner), parseRange(range)];
  return part !== undefined && whole !== undefined && part[1] >= whole[1] && part[0].match(whole);
}

function networkKey(address: ipaddr.IPv4, bits: number): string {
  const number = address.octets.reduce((sum, octet) => sum * 256 + octet, 0);
  return `${Math.floor(number / 2 ** (32 - bits))}/${bits}`;
}

/** Looks up the most specific route for an address or a CIDR. A look-up does not scan the table. */
export function routeFinder<T extends { dst: string }>(
  table: readonly T[],
): (destination: string) => T | undefined {
  const byNetwork = new Map<string, T>();
  // Of equal routes, ip lists the one with the best metric first.
  for (const route of table.toReversed()) {
    const range = parseRange(route.dst);
    if (range) byNetwork.set(networkKey(...range), route);
  }
  return (destination) => {
    const range = parseRange(destination);
    for (let bits = range?.[1] ?? -1; range && bits >= 0; bits--) {
      const route = byNetwork.get(networkKey(range[0], bits));
      if (route) return route;
    }
    return undefined;
  };
}
