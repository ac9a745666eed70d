import { expect, test } from "vitest";
import { routeTo } from "../../../shared/domain/facts/network.ts";
import { addressesWithoutRules, proxyHealth } from "../../../shared/domain/facts/services.ts";
import { configMapKey, logTail } from "../../../shared/domain/facts/settings.ts";
import { probePod } from "../../../shared/domain/facts/traffic.ts";
import { events } from "../../../shared/domain/facts/workloads.ts";
import { networkFaults } from "../../support/network-faults.ts";
import {
  agents,
  CACHE,
  crashing,
  DNS,
  DNS_PODS,
  dnsDeployment,
  dnsService,
  drops,
  edits,
  flowing,
  lacks,
  mix,
  reads,
  touches,
  withDns,
  withServices,
} from "../../support/network-scenes.ts";
import { benchOf, lookAlikes, proofsOf } from "./bench.ts";

const staticPod = {
  arrange({ objects }) {
    const pod = objects
      .all("pods")
      .find(({ metadata, spec }) => metadata.name.startsWith("kube-proxy") && spec.nodeName === "n2");
    objects.remove("daemonsets", "kube-system/kube-proxy");
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name: "n2", uid: "n2", controller: true }];
    objects.put({
      ...pod,
      metadata: {
        name: "kube-proxy-n2",
        namespace: "kube-system",
        labels: { component: "kube-proxy" },
        ownerReferences,
      },
    });
  },
};
const replaced = mix(
  { arrange: ({ objects }) => objects.remove("daemonsets", "kube-system/kube-proxy") },
  reads(proxyHealth, "refused"),
);

lookAlikes("kube-proxy-down", [
  ["it hangs, and a Service is missing", {}, "safe"],
  [
    "it keeps crashing",
    mix(crashing("kube-proxy", "n2"), reads(logTail, ["invalid configuration"])),
    "escalate",
  ],
  ["it is a static pod, as on RKE2", staticPod, "escalate"],
  ["it hangs, and the rules are current", reads(addressesWithoutRules, []), "healthy"],
  [
    "they are by the second reading",
    reads(addressesWithoutRules, (_, again) => (again ? [] : ["10.96.0.80"])),
    "healthy",
  ],
  ["it is healthy, and about to add the Service", reads(proxyHealth, "healthy"), "healthy"],
  [
    "it runs as a unit, which has stopped on one node",
    mix(
      reads(proxyHealth, ({ node }) => (node === "n2" ? "refused" : "healthy")),
      { arrange: replaced.arrange },
    ),
    "unsure",
  ],
  ["Cilium has replaced it", replaced, "not-applicable"],
]);

const isQuery = ({ kind }) => kind.startsWith("dns");
const noPods = {
  arrange({ objects }) {
    for (const node of Object.keys(DNS_PODS)) objects.remove("pods", `kube-system/coredns-${node}`);
  },
};

lookAlikes("coredns-down", [
  ["a pod does not answer its own node", {}, "safe"],
  ["it is scaled to zero", mix(noPods, dnsService({}), dnsDeployment(0)), "approve"],
  [
    "its pods keep crashing",
    mix(
      dnsService({}),
      crashing("kube-dns", "n1"),
      crashing("kube-dns", "n2"),
      reads(logTail, ["bad Corefile"]),
    ),
    "escalate",
  ],
  [
    "it answers its own node, and the overlay is down",
    drops((check) => touches("n2")(check) && check.from !== check.to),
    "healthy",
  ],
  [
    "it answers at the second reading",
    drops((check) => isQuery(check) && check.address === DNS_PODS.n2 && !check.again),
    "healthy",
  ],
  ["it answers, with an error", drops((check) => isQuery(check) && "server-error"), "healthy"],
  ["its node cannot even ping it", drops(({ address }) => address === DNS_PODS.n2), "healthy"],
  [
    "its pods wait for a node",
    mix(
      dnsService({}),
      ...Object.keys(DNS_PODS).map((node) =>
        edits("pods", `kube-system/coredns-${node}`, { spec: { nodeName: "" } }),
      ),
    ),
    "not-applicable",
  ],
  ["its pods are still to be made", mix(noPods, dnsService({})), "not-applicable"],
]);

lookAlikes("nodelocaldns-down", [
  [
    "it waits for a DNS pod on a node that is cut off",
    drops(
      (check) =>
        (check.address === CACHE && check.from === "n3") || (touches("n2")(check) && check.from !== check.to),
    ),
    "healthy",
  ],
  [
    "it waits for a Service that the node cannot use",
    drops(({ address, side }) => address === CACHE || (address === DNS && side === "host")),
    "healthy",
  ],
  ["the cache is silent, and CoreDNS answers", {}, "safe"],
  [
    "its port is taken",
    mix(crashing("nodelocaldns", "n3"), reads(logTail, ["bind: address already in use"])),
    "escalate",
  ],
  ["it answers, with an error", drops(({ address }) => address === CACHE && "server-error"), "healthy"],
  ["the Service is silent too", drops(({ address }) => [CACHE, DNS].includes(address)), "healthy"],
  [
    "a policy stops only the pod",
    drops(({ address, side }) => address === CACHE && side === "pod"),
    "healthy",
  ],
]);

lookAlikes("dns-loop", [
  ["upstreams are configured", {}, "approve"],
  ["none is", { settings: {} }, "escalate"],
  [
    "Helm owns the Corefile",
    edits("configmaps", "kube-system/coredns", {
      metadata: { labels: { "app.kubernetes.io/managed-by": "Helm" } },
    }),
    "escalate",
  ],
  [
    "the loop is in another zone",
    reads(logTail, ['plugin/loop: Loop (10.0.0.53:1 -> :53) detected for zone "corp.example."']),
    "escalate",
  ],
  ["CoreDNS crashes for another reason", reads(logTail, ["Unknown directive 'proxy'"]), "healthy"],
]);

test("dns-loop changes the root zone's forward and nothing else", async () => {
  const { plan } = await benchOf(networkFaults["dns-loop"]).diagnose();
  const { from, to } = plan.steps[0].input;
  expect(to).toBe(from.replace("/etc/resolv.conf", "10.0.0.2 10.0.0.3"));
});

test.each([
  ["kube-proxy-down", mix(networkFaults["kube-proxy-down"], reads(addressesWithoutRules, []), flowing)],
  ["coredns-down", withDns],
  ["nodelocaldns-down", withDns],
  ["dns-loop", withDns],
] as const)(
  "the proof of %s fails while the fault lasts, and passes once it is gone",
  async (cause, cure) => {
    expect(await proofsOf(cause, cure)).toEqual(["failed", "passed"]);
  },
);

const named = { scene: { targets: [{ kind: "node", name: "n2", cluster: "prod" }] } };
const unrouted = drops(({ side, kind }) => side === "host" && kind === "connect");

test.each([
  ["it was named", mix(unrouted, named), "no-route-to-services"],
  ["nothing points to it", unrouted, undefined],
  ["its own connections are translated all the same", named, undefined],
])("a node has no route to the Services, and %s", async (_, piece, cause) => {
  const proxies = mix(agents("kube-proxy"), reads(proxyHealth, "healthy"));
  const { findings, plan } = await benchOf(withDns, proxies, lacks(routeTo), piece).diagnose();
  expect([findings.find(({ verdict }) => verdict === "fault")?.cause, plan]).toEqual([cause, null]);
});

test.each([
  ["does not answer", drops(isQuery), { verdict: "fault", cause: "no-cluster-dns" }],
  ["answers", {}, { verdict: "not-applicable" }],
])("there is no DNS Service, and the pods' resolver %s", async (_, piece, verdict) => {
  const given = { address: "10.128.1.10", mtu: 1450, nameserver: DNS, clusterDomain: "cluster.local" };
  const { findings, plan } = await benchOf(
    withServices,
    agents("kube-proxy"),
    reads(probePod, given),
    piece,
  ).diagnose();
  expect(findings.find(({ playbook }) => playbook === "coredns-down")).toMatchObject(verdict);
  expect(plan).toBeNull();
});

test("a patrol asks no resolver, and so cannot rule out that there is no DNS", async () => {
  const { findings } = await benchOf(withServices, { scene: { thorough: false } }).diagnose();
  expect(findings.find(({ playbook }) => playbook === "coredns-down").skipped).toBe(true);
});

test.each([
  ["refused", "coredns-n1 refuses the port"],
  [true, "n1 does not reach its own pod"],
  [404, "coredns-n1 does not know the path"],
])("no DNS pod is ready, and its probe's port gives %s", async (outcome, summary) => {
  const why =
    outcome === 404
      ? "HTTP probe failed with statuscode: 404"
      : 'Get "http://10.128.1.5:8181/ready": dial tcp';
  const message = `Readiness probe failed: ${why}`;
  const event = {
    reason: "Unhealthy",
    message,
    involvedObject: { uid: "dns" },
    metadata: { name: "e", creationTimestamp: "2100-01-01T00:00:00Z" },
    lastTimestamp: "2100-01-01T00:00:00Z",
  };
  const { finding, plan } = await benchOf(
    withDns,
    dnsService({}),
    edits("pods", "kube-system/coredns-n1", { metadata: { uid: "dns" } }),
    reads(events, [event]),
    drops(({ port, address }) => (port === 8181 ? outcome !== 404 && outcome : address === DNS)),
  ).diagnose();
  expect([finding.cause, finding.summary, plan]).toEqual([
    "dns-probe-fails",
    expect.stringContaining(summary),
    null,
  ]);
});

test.each([
  ["kubernetes mycluster.local in-addr.arpa {", "serves them under mycluster.local"],
  ["# kubernetes cluster.local", "has no kubernetes plugin"],
  ["kubernetes cluster.local {", "lies elsewhere"],
  ["kubernetes {", "lies elsewhere"],
  ["import /etc/coredns/*.conf", "lies elsewhere"],
])("the cluster's names are unknown, and the Corefile has: %s", async (line, summary) => {
  const { findings } = await benchOf(
    withDns,
    reads(configMapKey, { metadata: { name: "coredns", uid: "corefile" }, value: `.:53 {\n  ${line}\n}` }),
    drops((check) => isQuery(check) && "no-such-name"),
  ).diagnose();
  expect(findings.find(({ playbook }) => playbook === "coredns-down").summary).toContain(summary);
});

test("one kubelet gives its pods a domain that the Corefile does not serve", async () => {
  const { finding } = await benchOf(
    withDns,
    reads(probePod, ({ node }) => ({
      address: `10.128.${node[1]}.10`,
      mtu: 1450,
      nameserver: DNS,
      clusterDomain: node === "n3" ? "k8s.corp" : "cluster.local",
    })),
    reads(configMapKey, {
      metadata: { name: "coredns", uid: "corefile" },
      value: ".:53 {\n  kubernetes cluster.local\n}",
    }),
    drops((check) => isQuery(check) && check.from === "n3" && "no-such-name"),
  ).diagnose();
  expect(finding).toMatchObject({ cause: "dns-domain-unserved", about: ["n3"] });
});
