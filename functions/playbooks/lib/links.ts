import { isUp, type Link, links, TABLES } from "../../../shared/domain/facts/network.ts";
import { all, type Inquiry, need } from "../../../shared/domain/inquiry.ts";
import { familyOf, routeFinder } from "../../../shared/domain/ip.ts";
import { firstReading } from "./readings.ts";

/** The device by which a node sends to an address. */
export function* deviceTowards(node: string, address = ""): Inquiry<Link | undefined> {
  const [table, devices] = yield* all([
    need(TABLES[familyOf(address)].routes({ node })),
    need(links({ node })),
  ]);
  const route = routeFinder(table, familyOf(address))(address);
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
  const { addresses } = TABLES[familyOf(address ?? "")];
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

export interface Tunnel {
  link: Link | undefined;
  /** The route ends in a switch or a BPF program, which chooses the tunnel. Without a `link` there may still be one. */
  indirect: boolean;
}

/** The tunnel by which a node sends to a pod. `devices` are the CNI's patterns, which tell it from a leftover. */
export function* tunnelTowards(
  node: string,
  address: string | undefined,
  devices?: string[],
): Inquiry<Tunnel> {
  const routed = yield* deviceTowards(node, address);
  if (overheadOf(routed) > 0) return { link: routed, indirect: false };
  const isOwn = (link: Link) => !devices || isAmong(devices, link);
  const deviceType = ({ linkinfo }: Link) => linkinfo?.info_kind ?? "";
  // A node's NIC may be a veth too, so that kind counts only where the CNI names the device.
  const handsOn = devices ? ["openvswitch", "veth"] : ["openvswitch"];
  if (!routed || !isOwn(routed) || !handsOn.includes(deviceType(routed)))
    return { link: undefined, indirect: false };
  const tunnels = (yield* need(links({ node }))).filter(
    (link) => isUp(link) && isOwn(link) && ["vxlan", "geneve"].includes(deviceType(link)),
  );
  return { link: tunnels.length === 1 ? tunnels[0] : undefined, indirect: true };
}

export const isAmong = (patterns: string[], { ifname }: Link): boolean =>
  patterns.some((pattern) =>
    pattern.endsWith("*") ? ifname.startsWith(pattern.slice(0, -1)) : ifname === pattern,
  );
