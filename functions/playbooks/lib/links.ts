import { addresses, type Link, links, routes } from "../../../shared/domain/facts/network.ts";
import { all, type Inquiry, need } from "../../../shared/domain/inquiry.ts";
import { routeFinder } from "../../../shared/domain/ipv4.ts";
import { firstReading } from "./readings.ts";

/** The device by which a node sends to an address. */
export function* deviceTowards(node: string, address = ""): Inquiry<Link | undefined> {
  const [table, devices] = yield* all([need(routes({ node })), need(links({ node }))]);
  const route = routeFinder(table)(address);
  return devices.find(({ ifname }) => ifname === route?.dev);
}

const OVERHEADS: Record<string, number> = { vxlan: 50, geneve: 50, ipip: 20, tun: 20, wireguard: 60 };

/** The bytes that a device adds to each packet, over IPv4. Zero for one that is no tunnel. */
export const overheadOf = (link: Link | undefined): number => OVERHEADS[link?.linkinfo?.info_kind ?? ""] ?? 0;

export interface Nic extends Link {
  /** The address that it was found by, with its prefix length. */
  cidr: string;
}

/** The device that holds an address on a node. */
export function* nicHolding(
  node: string,
  address?: string,
  reading = firstReading,
): Inquiry<Nic | undefined> {
  const [devices, held] = yield* all([need(reading(links({ node }))), need(reading(addresses({ node })))]);
  for (const { ifname, addr_info } of held) {
    const [found, link] = [
      addr_info.find(({ local }) => local === address),
      devices.find((one) => one.ifname === ifname),
    ];
    if (found && link) return { ...link, cidr: `${found.local}/${found.prefixlen}` };
  }
  return undefined;
}
