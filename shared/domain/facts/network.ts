import { z } from "zod";
import { defineFact } from "../evidence.ts";

/** A Node, or a host that only SSH reaches. */
export const Place = z.union([z.strictObject({ node: z.string() }), z.strictObject({ address: z.string() })]);
export type Place = z.infer<typeof Place>;

export const placeName = (place: Place): string => ("node" in place ? place.node : place.address);

export const IpAddress = z.union([z.ipv4(), z.ipv6()]);

// The shapes and field names are those of `ip -j` and `bridge -j`.

const Counters = z.object({
  packets: z.number(),
  errors: z.number().default(0),
  dropped: z.number().default(0),
});

export const Link = z.object({
  ifname: z.string(),
  ifindex: z.number().optional(),
  flags: z.array(z.string()).default([]),
  mtu: z.number(),
  /** The MAC. */
  address: z.string().optional(),
  master: z.string().optional(),
  linkinfo: z
    .object({
      info_kind: z.string().optional(),
      info_data: z
        .object({
          id: z.union([z.number(), z.string()]),
          port: z.number(),
          local: z.string(),
          local6: z.string(),
          link: z.string(),
          /** Flow-based: an eBPF program gives each packet its VNI and its two ends. */
          external: z.boolean(),
        })
        .partial()
        .optional(),
    })
    .optional(),
  stats64: z.object({ rx: Counters, tx: Counters }).optional(),
});
export type Link = z.infer<typeof Link>;

/** A working VXLAN device has the `operstate` UNKNOWN, so only the flag tells. */
export const isUp = ({ flags }: Link): boolean => flags.includes("UP");

/** As in Calico's eBPF mode. One such device serves both families, and needs no address, route or entry. */
export const isFlowBased = (link: Link | undefined): boolean => link?.linkinfo?.info_data?.external === true;

export const DeviceAddresses = z.object({
  ifname: z.string(),
  addr_info: z.array(z.object({ local: z.string(), prefixlen: z.number(), scope: z.string().optional() })),
});
export type DeviceAddresses = z.infer<typeof DeviceAddresses>;

export const Route = z.object({
  /** "default", a CIDR, or a bare address for a /32. */
  dst: z.string(),
  /** Absent for an ordinary route; else "blackhole", "local" and the like. */
  type: z.string().optional(),
  gateway: z.string().optional(),
  dev: z.string().optional(),
  prefsrc: z.string().optional(),
  protocol: z.string().optional(),
  flags: z.array(z.string()).default([]),
});
export type Route = z.infer<typeof Route>;

export const Neighbour = z.object({
  dst: z.string(),
  dev: z.string(),
  lladdr: z.string().optional(),
  state: z.array(z.string()).default([]),
});
export type Neighbour = z.infer<typeof Neighbour>;

export const FdbEntry = z.object({
  mac: z.string(),
  ifname: z.string(),
  dst: z.string().optional(),
  state: z.string().optional(),
});
export type FdbEntry = z.infer<typeof FdbEntry>;

function listAt<T>(name: string, what: string, item: z.ZodType<T>) {
  const describe = (place: Place) => `the ${what} of ${placeName(place)}`;
  return defineFact({ name, args: Place, value: z.array(item), describe });
}

/** With their packet counters. */
export const links = listAt("links", "network devices", Link);
/** IPv4 only, as are `routes` (the main table) and `neighbours`. */
export const addresses = listAt("addresses", "addresses", DeviceAddresses);
export const routes = listAt("routes", "routes", Route);
export const neighbours = listAt("neighbours", "neighbour entries", Neighbour);
export const addresses6 = listAt("addresses6", "IPv6 addresses", DeviceAddresses);
export const routes6 = listAt("routes6", "IPv6 routes", Route);
export const neighbours6 = listAt("neighbours6", "IPv6 neighbour entries", Neighbour);

export const TABLES = {
  IPv4: { addresses, routes, neighbours },
  IPv6: { addresses: addresses6, routes: routes6, neighbours: neighbours6 },
};

/** Only entries that name a remote tunnel end. */
export const fdb = listAt("fdb", "tunnel forwarding entries", FdbEntry);

/** The kernel's own choice. It sends nothing. `absent` when there is no route. */
export const routeTo = defineFact({
  name: "route-to",
  args: z.object({ from: Place, to: IpAddress }),
  value: Route,
  describe: ({ from, to }) => `the route from ${placeName(from)} to ${to}`,
});
