import { expect, test } from "vitest";
import { isSelected } from "../../functions/demo/simulation/selectors.ts";
import { guardedTracer } from "../../functions/playbooks/trace-admission.ts";
import { answerOffline } from "../../functions/worker/diagnosis/offline.ts";
import { ClusterConfig } from "../../shared/config/cluster.ts";
import { failed, present } from "../../shared/domain/evidence.ts";
import { nodes } from "../../shared/domain/facts/nodes.ts";
import { watchedFlow } from "../../shared/domain/facts/trace.ts";

// Written evidence, offline. A flow counts as sent when the trace asks for the fact that would send it.
const [OUTSIDE, CACHE, LINK_LOCAL, N2] = ["203.0.113.7", "169.254.20.10", "169.254.0.9", "198.18.0.12"];

const pod = (name, ip, nodeName, dnsPolicy) => ({
  metadata: { name, namespace: "shop", labels: { app: name } },
  spec: { nodeName, dnsPolicy },
  status: { phase: "Running", podIP: ip, podIPs: [{ ip }] },
});
const service = (name, spec, { namespace = "shop", status = {} } = {}) => ({
  metadata: { name, namespace },
  spec: { ports: [{ port: 80 }], ...spec },
  status,
});
const slice = (name, addresses, namespace = "shop") => ({
  metadata: { namespace, labels: { "kubernetes.io/service-name": name } },
  ports: [{ port: 8080 }],
  endpoints: addresses.map((address) => ({ addresses: [address], nodeName: "n2" })),
});
const node = (name, address) => ({
  metadata: { name, uid: name, resourceVersion: "1", creationTimestamp: "2025-01-01T00:00:00Z" },
  spec: {},
  status: { addresses: [{ type: "InternalIP", address }] },
});

const OBJECTS = {
  [nodes().kind]: [node("n1", "198.18.0.11"), node("n2", N2)],
  "flow-pods": [
    pod("client", "198.19.1.2", "n1"),
    pod("own-dns", "198.19.1.3", "n1", "None"),
    pod("server", "198.19.2.2", "n2"),
  ],
  "flow-services": [
    service(
      "web",
      { clusterIPs: ["198.18.128.5"], selector: { app: "server" }, externalIPs: ["203.0.113.50"] },
      { status: { loadBalancer: { ingress: [{ ip: "203.0.113.60" }] } } },
    ),
    service("by-hand", { clusterIPs: ["198.18.128.6"] }),
    service("mixed", { clusterIPs: ["198.18.128.7"], ports: [{ port: 80, nodePort: 30_080 }] }),
    service("headless", { clusterIPs: ["None"] }),
    service("odd", { clusterIPs: ["198.18.128.8"] }),
    service("dns", { clusterIPs: ["198.18.128.9"], ports: [{ port: 53, protocol: "UDP" }] }),
    service("alias", { externalName: "db.example.com" }),
    service("literal", { externalName: OUTSIDE }),
    service("kubernetes", { clusterIPs: ["198.18.128.1"] }, { namespace: "default" }),
  ],
  "flow-slices": [
    slice("web", ["198.19.2.2"]),
    slice("by-hand", ["198.19.2.2", N2]),
    slice("mixed", ["198.19.2.2", N2, "198.19.1.2", "198.19.1.3", OUTSIDE]),
    slice("headless", [OUTSIDE]),
    slice("dns", [OUTSIDE]),
    slice("odd", [LINK_LOCAL]),
    slice("kubernetes", [OUTSIDE], "default"),
  ],
};
const NAMES = {
  "db.example.com.": OUTSIDE,
  "db.badexample.com.": OUTSIDE,
  "alias.shop.svc.example.net.": OUTSIDE,
  "local.example.com.": LINK_LOCAL,
  "self.example.com.": "127.0.0.1",
  "web.shop.": "198.18.128.5",
  "mixed.example.com.": "198.18.128.7",
};

const SITE_DNS = "203.0.113.53";

function stack(address, resolvers) {
  const ofClient = address === "198.19.1.2" && (resolvers ?? [CACHE]);
  const nameservers = ofClient || [LINK_LOCAL, CACHE, SITE_DNS];
  const devices = address ? [] : [{ ifindex: 2, ifname: "dns0", mtu: 1500, addr_info: [{ local: CACHE }] }];
  const resolver = { nameservers, search: [], ndots: 1 };
  return { pod: address, pid: address ? 7 : 0, devices, listeners: [], resolver, hosts: [] };
}

function sentBy(
  request,
  allowedTargets,
  { unreadable = [], resolvers, clusterDns = CACHE, asked = [] } = {},
) {
  const sent = [];
  function lookUp({ kind, args }) {
    if (kind === "watched-flow") sent.push(watchedFlow.args.parse(args).address);
    if (kind === "network-stacks") return present(["", ...args.pods].map((one) => stack(one, resolvers)));
    if (kind === "probe-pod") return present({ address: "198.19.1.9", mtu: 1500, nameserver: clusterDns });
    if (kind === "name-look-up") asked.push(args.server);
    // The resolvers that a test gives the client never answer.
    if (kind === "name-look-up" && resolvers)
      return present(args.names.map((name) => ({ name, status: "", addresses: [] })));
    if (kind === "name-look-up")
      return present(args.names.map((name) => ({ name, status: "NOERROR", addresses: [NAMES[name]] })));
    if (!OBJECTS[kind] || unreadable.includes(kind)) return failed("It is not in this test", "Add it.");
    return present(OBJECTS[kind].filter((object) => isSelected(object, args ?? {})));
  }
  const ends = typeof request === "string" ? { to: request } : request;
  try {
    answerOffline(guardedTracer.trace({ from: "pod/shop/client", ...ends }, allowedTargets), lookUp);
    return { sent: [...new Set(sent)] };
  } catch (error) {
    return { sent, refused: error.message };
  }
}

const EVERYTHING = ["0.0.0.0/0", "::/0", "*.example.com"];

test.each([
  ["pod/shop/server:8080", [], "198.19.2.2"],
  ["198.19.2.2:8080", [], "198.19.2.2"],
  ["node/n2", [], N2],
  ["service/shop/web", [], "198.18.128.5"],
  ["web.shop:80", [], "198.18.128.5"],
  ["203.0.113.60:80", [], "203.0.113.60"],
  ["service/shop/by-hand", [], "198.18.128.6"],
  ["service/default/kubernetes", [], "198.18.128.1"],
  [`${CACHE}:53`, [], CACHE],
  [{ from: "pod/shop/own-dns", to: `${CACHE}:53` }, [], CACHE],
  [`${OUTSIDE}:443`, [OUTSIDE], OUTSIDE],
  ["db.example.com:443", ["203.0.113.0/24"], OUTSIDE],
  ["db.example.com:443", ["DB.example.com."], OUTSIDE],
  ["db.example.com:443", ["*.example.com"], OUTSIDE],
  ["service/shop/alias:443", ["db.example.com"], OUTSIDE],
  ["service/shop/mixed", ["203.0.113.0/24"], "198.18.128.7"],
])("traces %j with the allowed targets %j", (request, allowed, address) => {
  expect(sentBy(request, allowed)).toEqual({ sent: [address] });
});

test.each([
  [`${OUTSIDE}:443`, [], "allowedTargets"],
  [OUTSIDE, ["203.0.113.8/29", "db.example.com", "all", "default"], "allowedTargets"],
  [`[::ffff:${OUTSIDE}]:443`, ["::/0"], "allowedTargets"],
  ["127.0.0.1:22", [], "allowedTargets"],
  ["db.example.com:443", ["example.com"], `db.example.com leads to ${OUTSIDE}`],
  ["db.badexample.com:443", ["*.example.com"], "allowedTargets"],
  ["alias.shop.svc.example.net:443", ["db.example.com"], "allowedTargets"],
  ["self.example.com:22", ["*.example.com"], "allowedTargets"],
  ["service/shop/alias:443", [], `db.example.com leads to ${OUTSIDE}`],
  ["service/shop/literal:443", [], "allowedTargets"],
  ["service/shop/mixed", [], `Service shop/mixed leads to ${OUTSIDE}`],
  ["198.18.128.7:80", [], "Service shop/mixed leads to"],
  ["node/n2:30080", [], "Service shop/mixed leads to"],
  ["mixed.example.com:80", ["*.example.com"], "Service shop/mixed leads to"],
  ["service/shop/headless", [], "allowedTargets"],
  ["203.0.113.50:80", [], "allowedTargets"],
  [`${LINK_LOCAL}:80`, EVERYTHING, "link-local"],
  [`${CACHE}:80`, EVERYTHING, "link-local"],
  ["local.example.com:80", EVERYTHING, "link-local"],
  ["service/shop/odd", EVERYTHING, "link-local"],
  [{ from: "pod/shop/own-dns", to: `${LINK_LOCAL}:53` }, EVERYTHING, "not the cluster's resolver"],
  [{ from: "node/n1", to: `${LINK_LOCAL}:53` }, EVERYTHING, "not the cluster's resolver"],
])("sends nothing to %j with the allowed targets %j", (request, allowed, why) => {
  expect(sentBy(request, allowed)).toEqual({ sent: [], refused: expect.stringContaining(why) });
});

function lookUpWith(resolvers, allowed, clusterDns) {
  const asked = [];
  const { sent, refused } = sentBy("db.example.com:443", allowed, { resolvers, clusterDns, asked });
  return { reached: [...new Set([...asked, ...sent])], refused };
}

test.each([
  [[LINK_LOCAL], EVERYTHING, [], `The resolver of pod shop/client, ${LINK_LOCAL}, is link-local`],
  [[CACHE, LINK_LOCAL], EVERYTHING, [CACHE], "link-local"],
  [["224.0.0.251"], EVERYTHING, [], "not the address of one host"],
  [[OUTSIDE], ["db.example.com"], [], "allowedTargets"],
  [["198.18.128.9"], ["db.example.com"], [], `Service shop/dns leads to ${OUTSIDE}`],
])("a pod's resolvers %j are checked before they are asked", (resolvers, allowed, reached, why) => {
  expect(lookUpWith(resolvers, allowed)).toEqual({ reached, refused: expect.stringContaining(why) });
});

test.each([
  ["a listed one", OUTSIDE, [OUTSIDE]],
  ["a pod", "198.19.2.2", []],
  ["the node's own", SITE_DNS, []],
  ["a stub in the pod", "127.0.0.1", []],
  ["the kubelet's, which no cache holds", "169.254.25.10", [], "169.254.25.10"],
  ["the kubelet's, outside the cluster", OUTSIDE, [], OUTSIDE],
])("a resolver is asked if it is %s", (_, resolver, allowed, clusterDns = CACHE) => {
  expect(lookUpWith([resolver], allowed, clusterDns)).toEqual({ reached: [resolver], refused: undefined });
});

test("a container cannot make an address the cluster's resolver by rewriting its resolv.conf", () => {
  expect(sentBy(`${LINK_LOCAL}:53`, EVERYTHING, { resolvers: [LINK_LOCAL] })).toEqual({
    sent: [],
    refused: expect.stringContaining("not the cluster's resolver"),
  });
});

test("an address that cannot be looked for is not taken to be in the cluster", () => {
  expect(sentBy(`${N2}:22`, [], { unreadable: [nodes().kind] })).toEqual({
    sent: [],
    refused: expect.stringContaining("can see"),
  });
});

test.each(["*", "db.example.com:443", "https://example.com", "10.0.0.0/33", "10.0.0", "a.*.com"])(
  "the config refuses the allowed target %s",
  (entry) => {
    expect(() => ClusterConfig.parse({ name: "prod", allowedTargets: [entry] })).toThrow("must be a name");
  },
);
