// A STAND-IN for IPVS, which the lab's kernel lacks. The output of `nft monitor trace` and of /proc/net/ip_vs is
// written here, after ip_vs_core.c and ip_vs_ctl.c: IPVS takes a request in the input hook, and sends it anew.
import { expect, test } from "vitest";
import { traceFlow } from "../../functions/playbooks/lib/trace/trace-flow.ts";
import { answerOffline } from "../../functions/worker/diagnosis/offline.ts";
import { parseNftTrace } from "../../shared/clients/commands/trace-events.ts";
import { parseIpvs } from "../../shared/clients/commands/trace-ipvs.ts";
import { readRouting } from "../../shared/clients/commands/trace-state.ts";
import { failed, present } from "../../shared/domain/evidence.ts";

const [CLIENT, SERVER, GONE, SERVICE] = ["10.0.1.2:40000", "10.0.1.3:8080", "10.0.1.9:8080", "10.96.0.5:80"];
const HEAD = `IP Virtual Server version 1.2.1 (size=4096)
Prot LocalAddress:Port Scheduler Flags
  -> RemoteAddress:Port Forward Weight ActiveConn InActConn
TCP  0A600001:01BB rr\x20
  -> C0000201:192B      Masq    1      3          0`;
const VIRTUAL = "TCP  0A600005:0050 rr ";
const real = (host) => `  -> 0A00010${host}:1F90      Masq    1      0          0`;

const around = (...hooks) => hooks.flatMap((hook) => [`${hook}_start`, `${hook}_end`]);
const COMING = [...around("ingress"), "prerouting_start", "prerouting_middle", "prerouting_end"];
const LEAVING = ["output_start", "output_middle", "output_end", ...around("postrouting", "egress")];

function events(id, from, to, chains, table = "kubemend_trace_t") {
  const [[saddr, sport], [daddr, dport]] = [from.split(":"), to.split(":")];
  const packet = `ip saddr ${saddr} ip daddr ${daddr} ip ttl 64 ip length 60 tcp sport ${sport} tcp dport ${dport}`;
  return chains.flatMap((chain) => [
    `trace id ${id} inet ${table} ${chain} packet: ${packet}`,
    `trace id ${id} inet ${table} ${chain} policy ${table === "wall" ? "drop" : "accept"}`,
  ]);
}

const pod = (name, end) => ({
  metadata: { name, namespace: "shop", labels: { app: name } },
  spec: { nodeName: "n1" },
  status: { phase: "Running", podIPs: [{ ip: end.split(":")[0] }] },
});

function stack(pid, end, ifname = "eth0") {
  const [local] = end.split(":");
  return {
    ...{ pod: pid ? local : "", pid, listeners: [{ protocol: "tcp", address: "*", port: 8080 }], hosts: [] },
    devices: [{ ifindex: 2, ifname, mtu: 1500, flags: ["UP"], addr_info: [{ local }] }],
    resolver: { nameservers: [], search: [], ndots: 1 },
  };
}

function trace({ table, onNode, inServer = [], inClient = [], outcome = "silent" }) {
  const seen = {
    0: [...events("a", CLIENT, SERVICE, [...COMING, "input_start"]), ...onNode],
    1: [...events("b", CLIENT, SERVICE, LEAVING), ...inClient],
    2: inServer,
  };
  const spec = { clusterIPs: ["10.96.0.5"], selector: { app: "server" }, ports: [{ port: 80 }] };
  const stdout = [
    "@@ rules",
    "1: from all lookup main",
    "@@ routes",
    "default dev eth0",
    "@@ ipvs",
    ...table,
  ];
  const facts = {
    "flow-pods": ({ fieldSelector = "", labelSelector = "" }) =>
      [pod("client", CLIENT), pod("server", SERVER)].filter(({ metadata }) =>
        (fieldSelector + labelSelector).endsWith(metadata.name),
      ),
    "flow-services": () => [{ metadata: { name: "web", namespace: "shop" }, spec }],
    "flow-slices": () => [
      { ports: [{ port: 8080 }], endpoints: [{ addresses: ["10.0.1.3"], nodeName: "n1" }] },
    ],
    "network-stacks": () => [stack(0, SERVICE, "kube-ipvs0"), stack(1, CLIENT), stack(2, SERVER)],
    "watched-flow": ({ places }) => ({
      sent: [{ port: 40_000, outcome }],
      sightings: places.map(({ pid }) => ({ seesEgress: true, visits: parseNftTrace(seen[pid], "t") })),
    }),
    routing: (question) => readRouting(question).parse({ exitCode: 0, stdout: stdout.join("\n") }),
  };
  const lookUp = ({ kind, args }) => (facts[kind] ? present(facts[kind](args)) : failed("Unknown", "None."));
  return answerOffline(traceFlow({ from: "pod/shop/client", to: "service/shop/web" }), lookUp).result;
}

const GOOD = [HEAD, VIRTUAL, real(3)];

test("follows a request through IPVS, and its reply back", () => {
  const { result, hops } = trace({
    table: GOOD,
    outcome: "answered",
    onNode: [
      ...events("a", CLIENT, SERVER, LEAVING),
      ...events("c", SERVER, CLIENT, [...COMING, "forward_start"]),
      ...events("c", SERVICE, CLIENT, ["forward_end", ...around("postrouting", "egress")]),
    ],
    inServer: [
      ...events("d", CLIENT, SERVER, [...COMING, ...around("input")]),
      ...events("e", SERVER, CLIENT, LEAVING),
    ],
    inClient: events("f", SERVICE, CLIENT, [...COMING, ...around("input")]),
  });
  expect(result).toBe("delivered");
  expect(hops.map(({ pod, node }) => pod ?? node).join()).toBe(
    "shop/client,n1,shop/server,shop/server,n1,shop/client",
  );
  expect(hops[1].summary).toContain(`destination changed to ${SERVER}`);
});

test.each([
  ["no real server", [HEAD, VIRTUAL], [], ": no real server"],
  ["no virtual server", [HEAD], events("a", CLIENT, SERVICE, ["input_end"]), ": no virtual server"],
  ["a real server that has gone", [...GOOD, real(9)], events("a", CLIENT, GONE, LEAVING), ` -> ${GONE}`],
])("names a table with %s", (_, table, onNode, ending) => {
  expect(trace({ table, onNode }).drop).toMatchObject({
    ...{ node: "n1", mechanism: "service", owner: "kube-proxy" },
    rule: `IPVS TCP ${SERVICE}${ending}`,
  });
});

test.each([
  ["before", events("a", CLIENT, SERVICE, ["guard"], "wall")],
  [
    "after",
    [...events("a", CLIENT, SERVER, ["output_start"]), ...events("a", CLIENT, SERVER, ["guard"], "wall")],
  ],
])("names a chain that drops the request %s IPVS, and not IPVS", (_, onNode) => {
  expect(trace({ table: GOOD, onNode }).drop.rule).toBe("table inet wall chain guard: policy drop");
});

test("a table that cannot be read is not called empty", () => {
  expect(trace({ table: [], onNode: [] })).toMatchObject({ result: "unsure", drop: null });
});

test("reads IPv6 servers, leaves out those of a firewall mark, and trusts no table that was cut short", () => {
  const six = (last) => `[2001:0db8:0000:0000:0000:0000:0000:000${last}]:0035`;
  const lines = [`UDP  ${six(1)} rr `, `  -> ${six(2)}      Masq    1`, "FWM  00000001 rr ", real(3)];
  expect(parseIpvs(lines, 5)).toEqual([
    { protocol: "udp", address: "2001:db8::1", port: 53, servers: [{ address: "2001:db8::2", port: 53 }] },
  ]);
  expect(parseIpvs(lines, 4)).toBeUndefined();
});
