import { describe, expect, test } from "vitest";
import { judgeFlow } from "../../../functions/playbooks/lib/policy/judge-flow.ts";
import { networkPolicyProbes } from "../../../functions/probes/network-policy.ts";
import { Gatherer } from "../../../functions/worker/diagnosis/gatherer.ts";
import { absent } from "../../../shared/domain/evidence.ts";
import { Failure } from "../../../shared/domain/failure.ts";

const CALICO = "crd.projectcalico.org";

const object = (group, plural, id, spec?, labels?) => {
  const [name, namespace] = id.split("/").reverse();
  return { group, plural, metadata: { name, namespace, labels }, spec };
};
const pod = (id, app, spec = {}) => object("", "pods", id, { nodeName: "n1", ...spec }, { app });
const k8s = (spec, id = "shop/k") => object("networking.k8s.io", "networkpolicies", id, spec);
const calico = (spec, id = "shop/c") =>
  object(CALICO, "networkpolicies", id, { types: ["Ingress"], ...spec });
const global = (spec, id = "g") =>
  object(CALICO, "globalnetworkpolicies", id, { types: ["Ingress"], ...spec });
const tier = (name, spec) => object(CALICO, "tiers", name, spec);

const CLUSTER = [
  object("", "namespaces", "shop", {}, { team: "retail" }),
  object("", "namespaces", "ops", {}, { team: "platform" }),
  object("", "serviceaccounts", "shop/default"),
  object("", "serviceaccounts", "ops/default"),
  object("", "serviceaccounts", "shop/front", {}, { trust: "low" }),
  pod("shop/web", "web", { serviceAccountName: "front" }),
  pod("shop/db", "db", { nodeName: "n2", containers: [{ ports: [{ name: "sql", containerPort: 5432 }] }] }),
  pod("ops/web", "web"),
  pod("ops/agent", "web", { hostNetwork: true, nodeName: "n2" }),
];

const end = (namespace, name, address) => ({ address, pod: { namespace, name } });
const [web, db] = [end("shop", "web", "10.0.1.5"), end("shop", "db", "10.0.2.7")];
const fromOps = { from: end("ops", "web", "10.0.1.9") };
const fromOutside = { from: { address: "192.0.2.1" } };
const overIpv6 = { from: { ...web, address: "fd00::5" }, to: { ...db, address: "fd00::7" } };
const ping = { protocol: "icmp", port: undefined };

/** Asks about TCP from shop/web to port 5432 of shop/db. A group is served if it has an object. */
function judge(objects, { may = (_plural, _namespace) => true, ...change } = {}) {
  const all = [...CLUSTER, ...objects];
  function find({ groups, plural }, namespace) {
    if (!all.some(({ group }) => groups.includes(group)) && groups[0] !== "networking.k8s.io") return absent;
    if (!may(plural, namespace)) throw new Failure("denied", `Cannot read ${plural}: forbidden`, "Grant it.");
    return all
      .filter((one) => groups.includes(one.group) && one.plural === plural)
      .filter(({ metadata }) => !namespace || metadata.namespace === namespace);
  }
  const kube = {
    async list(kind, schema, { namespace } = {}) {
      const found = find(kind, namespace);
      return found === absent ? absent : found.map((one) => schema.parse(one));
    },
    async get(kind, { name, namespace }, schema) {
      const found = find(kind, namespace).find(({ metadata }) => metadata.name === name);
      return found ? schema.parse(found) : absent;
    },
  };
  const gatherer = new Gatherer({ probes: networkPolicyProbes, context: { kube }, apiOnly: true });
  return gatherer.answer(judgeFlow({ from: web, to: db, protocol: "tcp", port: 5432, ...change }));
}

function table(rows) {
  test.each(rows)("%s: %s", async (_, expected, objects, change = undefined) => {
    const { verdict, direction, policies } = await judge([objects].flat(), change);
    const names = policies?.map(({ name }) => name).join();
    expect(verdict === "denied" ? `${direction} ${names}` : verdict).toBe(expected);
  });
}

const app = (name) => ({ matchLabels: { app: name } });
const team = (name) => ({ matchLabels: { team: name } });
const where = (key, operator, ...values) => ({
  podSelector: { matchExpressions: [{ key, operator, values }] },
});
const from = (...peers) => k8s({ ingress: [{ from: peers }] });
const onPorts = (...ports) => k8s({ ingress: [{ ports }] });
const block = (cidr, ...except) => ({ ipBlock: { cidr, except } });
const egress = (...rules) => k8s({ policyTypes: ["Egress"], egress: rules });

describe("a Kubernetes NetworkPolicy", () => {
  table([
    ["none", "allowed", []],
    ["no rules", "ingress k", k8s({})],
    ["in another namespace", "allowed", k8s({}, "ops/k")],
    ["for other pods", "allowed", k8s({ podSelector: app("web") })],
    ["an empty rule", "allowed", k8s({ ingress: [{}] })],
    ["empty lists", "allowed", k8s({ ingress: [{ from: [], ports: [] }] }), fromOutside],
    ["two that isolate", "ingress a,b", [k8s({}, "shop/b"), k8s({}, "shop/a")]],
    ["policies add up", "allowed", [k8s({}, "shop/a"), from({ podSelector: app("web") })]],
    ["egress rules imply ingress too", "ingress k", k8s({ egress: [{}] })],
    ["egress rules imply egress", "egress k", k8s({ egress: [{ ports: [{ port: 53 }] }] })],
    [
      "rules of a type that is not listed",
      "allowed",
      k8s({ policyTypes: ["Egress"], egress: [{}], ingress: [] }),
    ],
    ["a pod selector stays in its namespace", "ingress k", from({ podSelector: app("web") }), fromOps],
    ["a namespace selector", "allowed", from({ namespaceSelector: team("platform") }), fromOps],
    [
      "both in one peer",
      "ingress k",
      from({ namespaceSelector: team("platform"), podSelector: app("db") }),
      fromOps,
    ],
    [
      "each in a peer",
      "allowed",
      from({ namespaceSelector: team("platform") }, { podSelector: app("db") }),
      fromOps,
    ],
    ["every namespace", "allowed", from({ namespaceSelector: {} }), fromOps],
    ["every namespace is not the outside", "ingress k", from({ namespaceSelector: {} }), fromOutside],
    ["In", "allowed", from(where("app", "In", "api", "web"))],
    ["NotIn", "ingress k", from(where("app", "NotIn", "web"))],
    ["NotIn, without the label", "allowed", from(where("tier", "NotIn", "x"))],
    ["Exists", "ingress k", from(where("tier", "Exists"))],
    ["DoesNotExist", "allowed", from(where("tier", "DoesNotExist"))],
    ["a block", "allowed", from(block("192.0.2.0/24", "192.0.2.128/25")), fromOutside],
    ["an exception", "ingress k", from(block("192.0.2.0/24", "192.0.2.0/25")), fromOutside],
    ["a block of the other family", "ingress k", from(block("0.0.0.0/0")), overIpv6],
    ["an IPv6 block", "allowed", from(block("fd00::/64")), overIpv6],
    ["the port", "allowed", onPorts({ port: 80 }, { port: 5432 })],
    ["a port is TCP by default", "ingress k", onPorts({ port: 5432 }), { protocol: "udp" }],
    ["a protocol alone", "allowed", onPorts({ protocol: "UDP" }), { protocol: "udp" }],
    ["the end of a range", "allowed", onPorts({ port: 5000, endPort: 5432 })],
    ["past a range", "ingress k", onPorts({ port: 5000, endPort: 5431 })],
    ["a named port", "allowed", onPorts({ port: "sql" })],
    ["a name for another number", "ingress k", onPorts({ port: "sql" }), { port: 80 }],
    [
      "a name for another protocol",
      "ingress k",
      onPorts({ port: "sql", protocol: "UDP" }),
      { protocol: "udp" },
    ],
    [
      "egress to a peer and its named port",
      "allowed",
      egress({ to: [{ podSelector: app("db") }], ports: [{ port: "sql" }] }),
    ],
    [
      "egress to the peer, on another port",
      "egress k",
      egress({ to: [{ podSelector: app("db") }], ports: [{ port: 80 }] }),
    ],
    ["a pod to itself", "allowed", k8s({}), { from: db }],
    ["from the pod's own node", "allowed", k8s({}), { from: { address: "192.0.2.2", node: "n2" } }],
    ["from another node", "ingress k", k8s({}), { from: { address: "192.0.2.1", node: "n1" } }],
    ["from its node's network", "allowed", k8s({}), { from: end("ops", "agent", "192.0.2.2") }],
    ["to a pod in the host's network", "allowed", k8s({}, "ops/k"), { to: end("ops", "agent", "192.0.2.2") }],
    ["ICMP, which Kubernetes leaves open", "unknown", k8s({}), ping],
    ["ICMP under Calico", "ingress k", [onPorts({ protocol: "TCP" }), tier("other", {})], ping],
  ]);
});

const [allow, deny, pass] = ["Allow", "Deny", "Pass"].map((action) => ({ ingress: [{ action }] }));
const denyIf = (match, make = global) =>
  make({ ingress: [{ action: "Deny", ...match }, { action: "Allow" }] });
const source = (entity, make = global) => denyIf({ source: entity }, make);
const first = tier("first", { order: 1 });

describe("Calico's policies", () => {
  table([
    ["no rules", "ingress g", global({ selector: "all()" })],
    ["egress comes first", "egress g", global({ types: ["Ingress", "Egress"] })],
    ["no types, and no rules", "ingress g", global({ types: undefined })],
    ["no types, where Felix and the API differ", "unknown", global({ types: undefined, ...allow })],
    ["for other namespaces", "allowed", global({ namespaceSelector: "team == 'platform'" })],
    ["for other accounts", "allowed", global({ serviceAccountSelector: "has(trust)" })],
    ["by Calico's own label", "ingress g", global({ selector: "projectcalico.org/namespace == 'shop'" })],
    ["for host endpoints", "allowed", global({ preDNAT: true, ...deny })],
    [
      "the lower order wins",
      "ingress b",
      [global({ order: 20, ...allow }, "a"), global({ order: 3, ...deny }, "b")],
    ],
    ["no order is last", "allowed", [global(deny, "a"), global({ order: 9999, ...allow }, "b")]],
    ["the name breaks a tie", "ingress a", [global(allow, "b"), global(deny, "a")]],
    ["before Kubernetes'", "ingress g", [global({ order: 999, ...deny }), k8s({ ingress: [{}] })]],
    ["after Kubernetes'", "allowed", [global({ order: 1001, ...deny }), k8s({ ingress: [{}] })]],
    ["level with Kubernetes'", "unknown", [global({ order: 1000, ...deny }), k8s({ ingress: [{}] })]],
    ["a later Allow lifts Kubernetes' isolation", "allowed", [global(allow), k8s({})]],
    ["Log goes on", "ingress g", global({ ingress: [{ action: "Log" }] })],
    ["Pass in the last tier", "allowed", [global({ order: 1, ...pass }), k8s({})]],
    ["Pass to the next tier", "ingress k", [first, global({ tier: "first", ...pass }), k8s({})]],
    [
      "Allow in an earlier tier",
      "allowed",
      [first, global({ tier: "first", order: 5000, ...allow }), k8s({})],
    ],
    ["the end of a tier", "ingress g", [first, global({ tier: "first" }), k8s({ ingress: [{}] })]],
    [
      "a tier that passes",
      "allowed",
      [tier("t", { order: 1, defaultAction: "Pass" }), global({ tier: "t" })],
    ],
    ["a tier without an order", "ingress k", [tier("t", {}), global({ tier: "t", ...allow }), k8s({})]],
    ["a tier for other pods", "allowed", [first, global({ tier: "first", selector: "app == 'web'" })]],
    ["a tier that is not there", "unknown", global({ tier: "gone", ...allow })],
    ["a protocol by number", "ingress g", denyIf({ protocol: 6 })],
    ["notProtocol", "allowed", denyIf({ notProtocol: "TCP" })],
    ["ipVersion", "allowed", denyIf({ ipVersion: 6 })],
    ["an echo request", "ingress g", denyIf({ protocol: "ICMP", icmp: { type: 8 } }), ping],
    ["notICMP", "allowed", denyIf({ protocol: "ICMP", notICMP: { type: 8 } }), ping],
    ["ICMP is not ICMPv6", "allowed", denyIf({ protocol: "ICMP" }), { ...ping, ...overIpv6 }],
    ["a range", "ingress g", denyIf({ protocol: "TCP", destination: { ports: ["5000:6000"] } })],
    ["notPorts", "allowed", denyIf({ protocol: "TCP", destination: { notPorts: [22, "sql"] } })],
    ["a bare address", "ingress g", source({ nets: ["10.0.1.5"] })],
    ["notNets", "ingress g", source({ notNets: ["10.0.2.0/24"] })],
    ["notNets of the other family", "allowed", source({ notNets: ["10.0.2.0/24"] }), overIpv6],
    ["a global selector", "ingress g", source({ selector: "app == 'web'" }), fromOps],
    ["a namespaced selector", "allowed", source({ selector: "app == 'web'" }, calico), fromOps],
    [
      "a namespace by name",
      "ingress c",
      source({ namespaceSelector: "projectcalico.org/name == 'ops'" }, calico),
      fromOps,
    ],
    ["global() is no pod", "allowed", source({ namespaceSelector: "global()" })],
    ["a negation picks only pods", "allowed", source({ selector: "!has(x)" }), fromOutside],
    ["notSelector picks the outside", "ingress g", source({ notSelector: "has(x)" }), fromOutside],
    ["a namespaced notSelector does not", "allowed", source({ notSelector: "has(x)" }, calico), fromOutside],
    ["notSelector spares a pod", "allowed", source({ notSelector: "has(app)" })],
    ["an account by name", "ingress g", source({ serviceAccounts: { names: ["x", "front"] } })],
    [
      "an account by name and label",
      "allowed",
      source({ serviceAccounts: { names: ["front"], selector: "trust == 'high'" } }),
    ],
    ["a source port", "unknown", denyIf({ protocol: "TCP", source: { ports: ["40000:50000"] } })],
    ["a Service", "unknown", denyIf({ destination: { services: { name: "db" } } })],
    ["HTTP", "unknown", denyIf({ http: { methods: ["GET"] } })],
    ["HTTP in a rule that cannot match", "allowed", denyIf({ protocol: "UDP", http: {} })],
    ["a selector that does not parse", "unknown", global({ selector: "app = db" })],
  ]);

  test("a denial quotes its rule", async () => {
    const rules = [
      { action: "Log" },
      { action: "Deny", protocol: "TCP", metadata: { annotations: { a: "b" } } },
    ];
    expect(await judge([first, global({ tier: "first", ingress: rules })])).toMatchObject({
      summary: "GlobalNetworkPolicy g denies shop/db the ingress of TCP 5432 from shop/web.",
      rule: 'GlobalNetworkPolicy g in the tier first, spec.ingress[1]: {"action":"Deny","protocol":"TCP"}',
    });
  });
});

test.each([
  [CALICO, "networksets", "ops/x"],
  [CALICO, "globalnetworksets", "x"],
  [CALICO, "hostendpoints", "x"],
  ["cilium.io", "ciliumnetworkpolicies", "shop/x"],
  ["cilium.io", "ciliumclusterwidenetworkpolicies", "x"],
  ["crd.antrea.io", "networkpolicies", "shop/x"],
  ["crd.antrea.io", "clusternetworkpolicies", "x"],
  ["policy.networking.k8s.io", "adminnetworkpolicies", "x"],
  ["policy.networking.k8s.io", "baselineadminnetworkpolicies", "x"],
  ["policy.networking.k8s.io", "clusternetworkpolicies", "x"],
])("an object of %s, %s, makes the answer unknown", async (group, plural, id) => {
  for (const others of [[], [k8s({})]]) {
    expect(await judge([object(group, plural, id), ...others])).toMatchObject({
      verdict: "unknown",
      summary: expect.stringContaining(" x, which kubemend does not evaluate"),
    });
  }
});

describe("with a developer's rights in one namespace", () => {
  const developer = { may: (_plural, namespace) => namespace === "shop" };
  const named = (name) => ({ namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": name } } });
  table([
    ["a denial", "ingress k", from({ podSelector: app("db") }), developer],
    ["an allowance", "allowed", from({ podSelector: app("web") }), developer],
    ["a namespace by name", "allowed", from(named("shop")), developer],
    ["a namespace by label", "unknown", from({ namespaceSelector: team("retail") }), developer],
    [
      "a doubt that another peer settles",
      "allowed",
      from({ namespaceSelector: team("x") }, named("shop")),
      developer,
    ],
    ["the other namespace's egress", "unknown", from(named("ops")), { ...developer, ...fromOps }],
    [
      "a denial of a hidden pod",
      "ingress k",
      from({ podSelector: app("web") }),
      { ...developer, ...fromOps },
    ],
    ["hidden global policies", "unknown", global(deny), developer],
  ]);

  test("a denial says that hidden policies might overrule it", async () => {
    expect((await judge([k8s({}), global(allow)], developer)).caveat).toContain("globalnetworkpolicies");
    expect(await judge([k8s({})], developer)).not.toHaveProperty("caveat");
  });
});
