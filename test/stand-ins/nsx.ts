// A STAND-IN for an NSX manager, after the API schemas in VMware's Go SDK. It has never been compared with a real one.
import { randomUUID } from "node:crypto";
import { localServer, type Reply } from "./local-server.ts";

const EDGE_CLUSTER = "/infra/sites/default/enforcement-points/default/edge-clusters";
// Until a project is added this path is not served, as on a manager from before projects.
const PROJECTS = "/orgs/default/projects";
const PAGE_SIZE = 2;

const json = (status: number, body: object): Reply => [
  status,
  JSON.stringify(body),
  { "content-type": "application/json" },
];
const error = (status: number, message: string) =>
  json(status, { error_code: status, error_message: message, module_name: "common-services" });

export async function nsxStandIn() {
  const login = { username: "audit", password: randomUUID() };
  const alarms = new Map();
  const lists = new Map<string, object[]>([
    ["/infra/segments", []],
    ["/infra/tier-1s", []],
  ]);
  const arpTables = new Map<string, { activeEdge: string; entries: Map<string, string> }>();

  function page(url: URL, items: object[]): Reply {
    const from = Number(url.searchParams.get("cursor") ?? 0);
    const more = from + PAGE_SIZE < items.length;
    return json(200, {
      results: items.slice(from, from + PAGE_SIZE),
      ...(from === 0 && { result_count: items.length }),
      ...(more && { cursor: String(from + PAGE_SIZE) }),
    });
  }

  const server = await localServer(({ url, headers }) => {
    if (headers.authorization !== `Basic ${btoa(`${login.username}:${login.password}`)}`)
      return error(403, "The credentials were incorrect or the account specified has been locked.");
    if (url.pathname === "/api/v1/alarms") {
      const wanted = url.searchParams.get("status")?.split(",");
      return page(
        url,
        [...alarms.values()].filter(({ status }) => wanted?.includes(status) ?? true),
      );
    }
    const path = url.pathname.replace("/policy/api/v1", "");
    const table = arpTables.get(path);
    if (!table)
      return lists.has(path)
        ? page(url, lists.get(path))
        : error(404, `The requested URI: ${url.pathname} could not be found.`);
    if (url.searchParams.get("edge_path") !== table.activeEdge)
      return error(400, "Invalid edge path specified");
    return page(
      url,
      [...table.entries].map(([ip, mac_address]) => ({ ip, mac_address })),
    );
  });

  return Object.assign(server, {
    config: { url: server.url, ...login },

    /**
     * A gateway with one segment, on two edges of its own. `nested` makes the segment under its gateway. A Tier-1
     * that is `behind` a Tier-0 has no edges.
     */
    addGateway(
      name: string,
      gatewayAddress: string,
      { nested = false, tier = 1, project = "", behind = "" } = {},
    ) {
      const space = project ? `${PROJECTS}/${project}/infra` : "/infra";
      if (!lists.has(`${space}/segments`)) {
        lists.set(PROJECTS, [
          ...(lists.get(PROJECTS) ?? []),
          { id: project, path: `${PROJECTS}/${project}` },
        ]);
        lists.set(`${space}/segments`, []).set(`${space}/tier-1s`, []);
      }
      const gateway = `${space}/tier-${tier}s/${name}`;
      const segment = {
        path: `${nested ? gateway : space}/segments/${name}`,
        subnets: [{ gateway_address: gatewayAddress }],
      };
      const edges = [0, 1].map((index) => ({
        id: String(index),
        nsx_id: randomUUID(),
        display_name: `${name}-edge-${index}`,
        path: `${EDGE_CLUSTER}/${name}/edge-nodes/${index}`,
      }));
      if (tier === 1)
        lists
          .get(`${space}/tier-1s`)
          .push({ id: name, path: gateway, ...(behind && { tier0_path: `/infra/tier-0s/${behind}` }) });
      lists.set(`${gateway}/segments`, nested ? [segment] : []);
      if (!nested) lists.get(`${space}/segments`).push({ ...segment, connectivity_path: gateway });
      lists.set(
        `${gateway}/locale-services`,
        behind ? [] : [{ id: "default", edge_cluster_path: `${EDGE_CLUSTER}/${name}` }],
      );
      lists.set(`${EDGE_CLUSTER}/${name}/edge-nodes`, edges);
      const arp = new Map<string, string>();
      arpTables.set(`${segment.path}/arp-table`, { activeEdge: edges[0].path, entries: arp });
      return { edges, arp };
    },

    /** Gives the alarm, which a test may change in place, as NSX does. */
    raise(feature_name: string, event_type: string, node = { nsx_id: randomUUID(), display_name: "esx-9" }) {
      const now = Date.now();
      const alarm = {
        id: randomUUID(),
        feature_name,
        event_type,
        status: "OPEN",
        severity: "CRITICAL",
        summary: `${event_type.replaceAll("_", " ")}.`,
        node_id: node.nsx_id,
        node_display_name: node.display_name,
        node_resource_type: "TransportNode",
        _create_time: now,
        last_reported_time: now,
      };
      alarms.set(alarm.id, alarm);
      return alarm;
    },
  });
}
