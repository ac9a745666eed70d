import ipaddr from "ipaddr.js";
import { z } from "zod";
import { hostOf, type NsxConfig } from "../../config/vmware.ts";
import { Failure } from "../../domain/failure.ts";
import { MINUTE, SECOND } from "../../domain/time.ts";
import { outbound } from "../outbound.ts";
import { credentialIn, quoteAnswer } from "../quote.ts";
import { statusFailure, unreadable } from "./vendor-answer.ts";

const POLICY = "/policy/api/v1";
const RIGHTS = "Check its username and password under nsxManagers. The role Auditor is enough.";
const TOPOLOGY_LIFE_MS = 5 * MINUTE;
const MOST_PAGES = 100;

const EpochMs = z.number().min(0).max(Date.UTC(9999, 0));

export const Alarm = z.object({
  id: z.string().min(1),
  status: z.string(),
  feature_name: z.string(),
  event_type: z.string(),
  severity: z.string().optional(),
  summary: z.string().optional(),
  /** An NSX node: a manager, an edge or an ESXi host, and never a Kubernetes Node. */
  node_id: z.string().optional(),
  node_display_name: z.string().optional(),
  _create_time: EpochMs.optional(),
  last_reported_time: EpochMs.optional(),
});
export type Alarm = z.infer<typeof Alarm>;

const Segment = z.object({
  path: z.string(),
  connectivity_path: z.string().optional(),
  subnets: z.array(z.object({ gateway_address: z.string().optional() })).default([]),
});
const Edge = z.object({
  id: z.string(),
  path: z.string(),
  nsx_id: z.string().optional(),
  display_name: z.string().optional(),
});
type Edge = z.infer<typeof Edge>;

const Located = z.object({ id: z.string().optional(), path: z.string() });
const Tier1 = Located.extend({ tier0_path: z.string().optional() });
const LocaleService = z.object({ edge_cluster_path: z.string().optional() });
const ArpEntry = z.object({ ip: z.string(), mac_address: z.string() });
const ErrorBody = z.object({ error_message: z.string() });

/** A segment's subnet, and the Tier-0 or Tier-1 gateway that routes it. */
interface Subnet {
  segment: string;
  gateway: string;
  range: [ipaddr.IPv4, number];
}

const holds = ({ range }: Subnet, address: string) =>
  ipaddr.IPv4.isValid(address) && ipaddr.IPv4.parse(address).match(range);

/** Alarms after which an edge forwards nothing. A failover alone is what redundancy is for. */
const EDGE_FAILURES = new Set([
  "edge_nic_link_status_down",
  "datapath_thread_deadlocked",
  "edge_tunnels_down",
  "routing_down",
]);

export const failsEdge = ({ event_type }: Pick<Alarm, "event_type">): boolean =>
  EDGE_FAILURES.has(event_type);

export type Nsx = ReturnType<typeof nsxClient>;

export function nsxClient(config: NsxConfig) {
  const host = hostOf(config.url);
  const service = `NSX ${host}`;
  const http = outbound({
    service: "NSX",
    caFile: config.caFile,
    thumbprint: config.thumbprint,
    timeoutMs: 10 * SECOND,
  });

  async function list<T>(path: string, item: z.ZodType<T>, query: Record<string, string> = {}): Promise<T[]> {
    const Page = z.object({ results: z.array(item).default([]), cursor: z.string().nullish() });
    // Basic authentication has no session to expire, and works on every manager behind a load balancer.
    const authorization = `Basic ${Buffer.from(`${config.username}:${config.password.reveal()}`).toString("base64")}`;
    const url = new URL(config.url);
    url.pathname = path;
    const items: T[] = [];
    for (let pages = 0, cursor = ""; pages < MOST_PAGES; pages++) {
      url.search = new URLSearchParams({ ...query, ...(cursor && { cursor }) }).toString();
      const response = await http.fetch(url, { headers: { authorization, accept: "application/json" } });
      const body: unknown = await response.json().catch(() => undefined);
      if (!response.ok)
        throw statusFailure(
          service,
          path,
          response.status,
          quoteAnswer(ErrorBody.safeParse(body).data?.error_message ?? "", [
            config.password.reveal(),
            credentialIn(authorization),
          ]),
          RIGHTS,
        );
      const page = Page.safeParse(body).data;
      if (!page) break;
      items.push(...page.results);
      if (!page.cursor || page.results.length === 0) return items;
      cursor = page.cursor;
    }
    throw unreadable(service, path);
  }

  /** Segments and edges change seldom, and take many requests to read. */
  function remembered<T>(load: (key: string) => Promise<T>): (key: string) => Promise<T> {
    const known = new Map<string, { at: number; value: Promise<T> }>();
    return (key) => {
      const last = known.get(key);
      if (last && Date.now() - last.at < TOPOLOGY_LIFE_MS) return last.value;
      const value = load(key);
      known.set(key, { at: Date.now(), value });
      value.catch(() => known.delete(key));
      return value;
    };
  }

  const subnetsUnder = remembered(
    async (parent): Promise<Subnet[]> =>
      (await list(`${POLICY}${parent}/segments`, Segment)).flatMap(
        ({ path, connectivity_path: gateway = parent, subnets }) =>
          subnets.flatMap(({ gateway_address: cidr = "" }) =>
            /\/tier-[01]s\//.test(gateway) && ipaddr.IPv4.isValidCIDR(cidr)
              ? [{ segment: path, gateway, range: ipaddr.IPv4.parseCIDR(cidr) }]
              : [],
          ),
      ),
  );
  const gatewaysUnder = remembered((parent) => list(`${POLICY}${parent}/tier-1s`, Tier1));
  /** `/infra`, and each project's own. The default project is `/infra` under another name. */
  const spacesOf = remembered(async (org) => {
    const projects = await list(`${POLICY}/orgs/${org}/projects`, Located).catch((error: unknown) => {
      // A manager from before projects has no such path, and a narrow role may not list them.
      if (error instanceof Failure && error.kind !== "unavailable") return [];
      throw error;
    });
    return ["/infra", ...projects.filter(({ id }) => id !== "default").map(({ path }) => `${path}/infra`)];
  });
  const edgesOf = remembered(async (gateway): Promise<Edge[]> => {
    const services = await list(`${POLICY}${gateway}/locale-services`, LocaleService);
    const clusters = services.flatMap(({ edge_cluster_path: path }) => path ?? []);
    return (await Promise.all(clusters.map((path) => list(`${POLICY}${path}/edge-nodes`, Edge)))).flat();
  });

  /** A Tier-1 with no edge cluster runs on the hosts alone, and its traffic leaves by its Tier-0's edges. */
  async function edgesAbove(gateway: string): Promise<Edge[]> {
    const own = await edgesOf(gateway);
    const [space, tier1] = gateway.split("/tier-1s/");
    if (own.length > 0 || !space || !tier1) return own;
    const tier0 = (await gatewaysUnder(space)).find(({ path }) => path === gateway)?.tier0_path;
    return tier0 ? edgesOf(tier0) : [];
  }

  /** Segments that were made under their gateway are listed only there, so those lists are read last. */
  async function subnetsFor(addresses: readonly string[]): Promise<Subnet[]> {
    const spaces = await spacesOf("default");
    const subnets: Subnet[] = [];
    for (const space of spaces) subnets.push(...(await subnetsUnder(space)));
    const covered = () => addresses.every((address) => subnets.some((subnet) => holds(subnet, address)));
    for (const space of spaces) {
      for (const { path } of covered() ? [] : await gatewaysUnder(space)) {
        if (!covered()) subnets.push(...(await subnetsUnder(path)));
      }
    }
    return subnets.filter((subnet) => addresses.some((address) => holds(subnet, address)));
  }

  return {
    host,
    config,
    serves: (cluster: string) => config.clusters?.includes(cluster) ?? true,

    /** Alarms change in place, so all that are not resolved are read each time. */
    alarms: () => list("/api/v1/alarms", Alarm, { status: "OPEN,ACKNOWLEDGED,SUPPRESSED" }),

    /** Those of the addresses whose gateway runs on the NSX node that an alarm names. */
    async addressesBehind(
      node: Pick<Alarm, "node_id" | "node_display_name">,
      addresses: readonly string[],
    ): Promise<string[]> {
      const names = [node.node_id, node.node_display_name].filter((name) => name !== undefined);
      const isIt = ({ id, nsx_id: nsxId = id, display_name: name = id }: Edge) =>
        names.includes(nsxId) || names.includes(name);
      const behind: Subnet[] = [];
      for (const subnet of await subnetsFor(addresses))
        if ((await edgesAbove(subnet.gateway)).some(isIt)) behind.push(subnet);
      return addresses.filter((address) => behind.some((subnet) => holds(subnet, address)));
    },

    /** Undefined unless exactly one segment has the address, since tenants may use one range twice, and its gateway has edges. */
    async arpEntries(address: string): Promise<{ edge: string; mac: string }[] | undefined> {
      const [subnet, ...others] = await subnetsFor([address]);
      if (!subnet || others.length > 0) return undefined;
      const edges = await edgesOf(subnet.gateway);
      if (edges.length === 0) return undefined;
      const tables = edges.map(async (edge) => {
        const entries = await list(`${POLICY}${subnet.segment}/arp-table`, ArpEntry, {
          edge_path: edge.path,
        });
        const name = edge.display_name ?? edge.id;
        return entries
          .filter(({ ip }) => ip === address)
          .map((entry) => ({ edge: name, mac: entry.mac_address.toLowerCase() }));
      });
      // A gateway runs on only some of its cluster's edges, and the others have no table to show.
      const answers = await Promise.allSettled(tables);
      const [first] = answers;
      if (first?.status === "rejected" && answers.every(({ status }) => status === "rejected"))
        throw first.reason;
      return answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    },
  };
}
