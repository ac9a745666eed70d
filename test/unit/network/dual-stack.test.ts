import { expect, test } from "vitest";
import { podTraffic } from "../../../functions/index.ts";
import { IPV6_FORWARD } from "../../../shared/domain/facts/kernel.ts";
import { addresses6, neighbours6, routes6 } from "../../../shared/domain/facts/network.ts";
import { addressesWithoutRules, proxyHealth } from "../../../shared/domain/facts/services.ts";
import { isWithin, routeFinder } from "../../../shared/domain/ip.ts";
import { networkFaults } from "../../support/network-faults.ts";
import { drops, edits, flowing, has, mix, reads, sysctls } from "../../support/network-scenes.ts";
import { alarmsIn } from "../../support/test-fault.ts";
import { benchOf } from "./bench.ts";

/** Nodes and pods have an IPv6 address before their IPv4 one. IPv6 is routed, with no tunnel. */
const ipv6First = mix(
  {
    arrange(cluster) {
      for (const { name, address, block } of cluster.network.hosts.values()) {
        const podCIDR = `fd00:42:${name[1]}::/64`;
        const addresses = [`fd00::${name[1]}`, address].map((one) => ({ type: "InternalIP", address: one }));
        cluster.objects.edit("nodes", name, {
          spec: { podCIDR, podCIDRs: [podCIDR, block] },
          status: { addresses },
        });
      }
      const open = cluster.openSession.bind(cluster);
      cluster.openSession = (options) => {
        const session = open(options);
        const podAddresses = async (node, second) => [
          `fd00:42:${node[1]}::a`,
          ...(await session.podAddresses(node, second)),
        ];
        return { ...session, podAddresses };
      };
    },
  },
  ...[addresses6, routes6, neighbours6].map((fact) => reads(fact, [])),
  flowing,
);
const ipv6CutOff = drops(
  ({ from, address }) => address.startsWith("fd00:42") && (from === "n2" || address.startsWith("fd00:42:2")),
);

test("ranges and routes are matched within one family", () => {
  const within = ["fd00:42::/48", "fd00:43::/48", "0.0.0.0/0"].map((range) =>
    isWithin("fd00:42:0:1::a", range),
  );
  expect(within).toEqual([true, false, false]);
  const find = routeFinder([{ dst: "default" }, { dst: "fd00:42::/64" }], "IPv6");
  expect(["fd00:42::a", "fd01::1", "10.0.0.1"].map((to) => find(to)?.dst)).toEqual([
    "fd00:42::/64",
    "default",
    undefined,
  ]);
});

test("an IPv6-first cluster is healthy, in both families", async () => {
  const { findings } = await benchOf(ipv6First).diagnose();
  expect(alarmsIn(findings)).toEqual([]);
  const { rows } = findings.find(({ playbook }) => playbook === "paths").table;
  expect(rows).toEqual(
    expect.arrayContaining([
      ["pod TCP", "6 of 6", ""],
      ["pod TCP, IPv6", "6 of 6", ""],
    ]),
  );
});

test.each([
  "tunnel-device-drift",
  "tunnel-peer-drift",
  "tunnel-blocked",
  "ip-forward-off",
  "wrong-interface",
  "duplicate-ip",
])("%s has the same cause and steps on an IPv6-first cluster", async (cause) => {
  const [plain, dual] = await Promise.all([
    benchOf(networkFaults[cause]).diagnose(),
    benchOf(ipv6First, networkFaults[cause]).diagnose(),
  ]);
  const outline = ({ claims }) =>
    claims.map(({ finding, plan }) => [finding.cause, plan?.steps.map(({ action }) => action)]);
  expect(outline(dual)).toEqual(outline(plain));
});

test("a fault of IPv6 alone is seen, and no sound IPv4 tunnel is blamed", async () => {
  const { claims } = await benchOf(ipv6First, ipv6CutOff).diagnose();
  expect(claims).toMatchObject([
    {
      plan: null,
      finding: { cause: "traffic-broken", summary: expect.stringContaining("passes over IPv6") },
    },
  ]);
});

test("IPv6 forwarding is turned on only with approval, and proved over IPv6", async () => {
  const bench = benchOf(ipv6First, ipv6CutOff, sysctls("n2", { [IPV6_FORWARD]: 0 }));
  const { finding, plan } = await bench.diagnose();
  expect(plan).toMatchObject({ risk: "approve", steps: [{ input: { key: IPV6_FORWARD, to: 1 } }] });
  expect((await bench.prove(finding)).result).toBe("failed");
  expect((await benchOf(ipv6First).prove(finding)).result).toBe("passed");
});

test.each([
  ["ip-forward-off", "passed"],
  ["checksum-offload", "unknown"],
])("a fault of IPv6 does not undo the repair of %s", async (cause, result) => {
  const { finding } = await benchOf(networkFaults[cause]).diagnose();
  expect((await benchOf(ipv6First, ipv6CutOff).prove(finding)).result).toBe(result);
});

test("podTraffic pings in both families", async () => {
  // The simulated network carries only IPv4.
  expect(await benchOf(ipv6First).ask(podTraffic(["n1", "n2"]))).toMatchObject(
    [true, false, true, false].map((works) => ({ works, path: works ? "pod ICMP" : "pod ICMP, IPv6" })),
  );
});

test("a Service that lacks rules only in its second family is stale", async () => {
  const slice = has({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { name: "shop-6", namespace: "default", labels: { "kubernetes.io/service-name": "shop" } },
    ports: [{ port: 443 }],
    endpoints: [{ addresses: ["fd00:42:1::20"] }],
  });
  const { finding } = await benchOf(
    networkFaults["kube-proxy-down"],
    slice,
    edits("services", "default/shop", { spec: { clusterIPs: ["10.96.0.80", "fd00:96::80"] } }),
    reads(addressesWithoutRules, ({ addresses }) => addresses.filter((one) => one === "fd00:96::80")),
  ).diagnose();
  expect(finding).toMatchObject({ cause: "kube-proxy-down", detail: { stale: [{ name: "shop" }] } });
});

test.each(["::1", "[::1]:10256"])("kube-proxy's health port is asked at %s", async (bound) => {
  const container = { name: "kube-proxy", args: [`--healthz-bind-address=${bound}`] };
  const { findings } = await benchOf(
    ipv6First,
    networkFaults["kube-proxy-down"],
    edits("daemonsets", "kube-system/kube-proxy", {
      spec: { template: { spec: { containers: [container] } } },
    }),
    reads(proxyHealth, ({ address, port }) => (address === "::1" && port === 10_256 ? "healthy" : "refused")),
  ).diagnose();
  expect(alarmsIn(findings)).toEqual([]);
});
