import { expect, test } from "vitest";
import { traceFlow } from "../../functions/playbooks/lib/trace/trace-flow.ts";
import { answerOffline } from "../../functions/worker/diagnosis/offline.ts";
import { failed, present } from "../../shared/domain/evidence.ts";

// What the API alone can tell, to a developer who may read only the namespace shop. The lab sends the packets.
const pod = (name, ip, nodeName) => ({
  metadata: { name, namespace: "shop", labels: { app: name } },
  spec: { nodeName, containers: [{ ports: [{ name: "http", containerPort: 8080 }] }] },
  status: { phase: "Running", podIPs: [{ ip }] },
});
const PODS = [pod("client", "10.0.1.2", "n1"), pod("server", "10.0.2.2", "n2")];

const nodesBut = (down) =>
  [1, 2, 3].map((index) => ({
    metadata: { name: `n${index}`, uid: `${index}` },
    status: {
      addresses: [{ type: "InternalIP", address: `192.0.2.${index}` }],
      conditions: [{ type: "Ready", status: down === `n${index}` ? "Unknown" : "True" }],
    },
  }));

function trace(request, { spec = {}, targetPort = 8080, ready = true, isAdmin = false, down = "" } = {}) {
  const service = {
    metadata: { name: "web", namespace: "shop" },
    spec: {
      clusterIPs: ["10.96.0.5"],
      selector: { app: "server" },
      ports: [{ port: 80, targetPort }],
      ...spec,
    },
  };
  const isServed = service.spec.selector.app === "server" && typeof targetPort === "number";
  const endpoints = [{ addresses: ["10.0.2.2"], nodeName: "n2", conditions: { ready } }];
  const objects = {
    "flow-pods": PODS,
    "flow-services": [service],
    "flow-slices": isServed ? [{ ports: [{ port: targetPort }], endpoints }] : [],
  };
  function lookUp({ kind, args }) {
    if (isAdmin && kind === "nodes") return present(nodesBut(down));
    if (!objects[kind] || !(isAdmin || args.namespace === "shop"))
      return failed("It is forbidden", "Ask for the right.");
    const [key, value] = (args.fieldSelector ?? args.labelSelector ?? "").split("=");
    const fits = ({ metadata }) => !key || !metadata || (metadata.labels?.[key] ?? metadata.name) === value;
    return present(objects[kind].filter(fits));
  }
  return answerOffline(traceFlow({ from: "pod/shop/client", to: "service/shop/web:80", ...request }), lookUp)
    .result;
}

test.each([
  ["a selector that matches nothing", { spec: { selector: { app: "sever" } } }, "selector: app=sever"],
  ["a named targetPort that no pod has", { targetPort: "htp" }, "targetPort: htp"],
  ["a targetPort that no pod declares", { targetPort: 80 }, "targetPort: 80"],
  ["no ready endpoint", { ready: false }, "no ready endpoint"],
  [
    "no endpoint on the sender's node",
    { spec: { internalTrafficPolicy: "Local" } },
    "internalTrafficPolicy: Local",
  ],
])("finds %s, by the Service, its name or its address", (_, change, rule) => {
  for (const to of ["service/shop/web", "web:80", "10.96.0.5:80"])
    expect(trace({ to }, change).drop).toMatchObject({
      mechanism: "service",
      node: null,
      rule: `Service shop/web: ${rule}`,
    });
});

test.each([
  ["n2", "It selects server, on n2, which is not Ready."],
  ["n3", "It selects server."],
])("a Service has no ready endpoint while %s is down", (down, words) =>
  expect(trace({}, { ready: false, isAdmin: true, down }).drop.summary).toContain(words),
);

test("finds that a node port is closed by externalTrafficPolicy, on a node without an endpoint", () => {
  const ports = [{ port: 80, targetPort: 8080, nodePort: 30_080 }];
  const cluster = { spec: { ports, externalTrafficPolicy: "Local" }, isAdmin: true };
  const dropAt = (node) => trace({ from: "node/n1", to: `node/${node}:30080` }, cluster).drop;
  expect(dropAt("n3").rule).toBe("Service shop/web: externalTrafficPolicy: Local");
  expect([dropAt("n2"), dropAt("n1")]).toEqual([null, null]);
});

test("an unknown node gets the nearest names", () => {
  expect(() => trace({ from: "node/m2" }, { isAdmin: true })).toThrow(
    "There is no node m2. The nearest are n2,",
  );
});

test("says that a name was not looked up, since a policy may stop that", () => {
  expect(trace({ to: "web:80" }).notes).toEqual([expect.stringContaining("allows DNS")]);
  expect(trace({}).notes).toEqual([]);
});

test("a flow that was not sent is never called delivered", () => {
  expect(trace({})).toMatchObject({
    result: "unsure",
    drop: null,
    unseen: [{ advice: ["Ask for the right."] }],
  });
});

test.each([
  [{ from: "pod/shop/clint" }, "There is no pod shop/clint. The nearest are shop/client and shop/server"],
  [{ to: "svc/shop/wbe:80" }, "There is no Service shop/wbe. The nearest is shop/web"],
  [{ to: "service/shop/web:81" }, "There is no port 81 on Service shop/web. It has 80/TCP"],
  [{ to: "pod/shop/server:htp" }, "There is no port htp on pod shop/server. It has 8080 (http)"],
  [{ to: "pod/shop/server:70000" }, "70000 is no port"],
  [{ to: "pod/shop/server", protocol: "tcp" }, "Say which port"],
  [{ to: "pod/shop/server:80", protocol: "icmp" }, "ICMP has no ports"],
  [{ to: "pod/shop/server", family: 6 }, "There is no IPv6 address on pod shop/client"],
  [{ from: "service/shop/web" }, "A trace starts from"],
  [{ to: "web; true:80" }, "Cannot read"],
  [{ to: "-web:80" }, "Cannot read"],
  [{ to: "pod/server:80" }, "Cannot read"],
  [{ to: "169.254.0.9:80" }, "is link-local"],
  [{ to: "[::ffff:169.254.0.9]:80" }, "is link-local"],
  [{ to: "224.0.0.1" }, "not the address of one host"],
  [{ size: 20 }, "from 68 to 65535 bytes"],
])("refuses %j", (request, message) => {
  expect(() => trace(request)).toThrow(message);
});
