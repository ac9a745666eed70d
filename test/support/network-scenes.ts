// Pieces from which the network playbooks' tests build a cluster. Each is a part of a fixture.
import { printedJson } from "../../functions/demo/simulation/commands.ts";
import { daemonSet } from "../../functions/demo/simulation/daemon-sets.ts";
import { failed, missing, present } from "../../shared/domain/evidence.ts";
import { networkSysctls } from "../../shared/domain/facts/kernel.ts";
import { podPing, probePod, traffic } from "../../shared/domain/facts/traffic.ts";
import type { Fixture } from "./fixture.ts";

export type Piece = Partial<Fixture>;

/** Later pieces win. */
export const mix = (...pieces: Piece[]): Piece => ({
  ...Object.assign({}, ...pieces),
  answers: pieces.flatMap(({ answers = [] }) => answers),
  arrange(cluster) {
    for (const piece of pieces) piece.arrange?.(cluster);
  },
});

/** `value` may be a function of the fact's arguments, and of whether this is a second reading. */
export const reads = (fact, value): Piece => ({
  answers: [
    [fact, (args, { after }) => present(typeof value === "function" ? value(args, Boolean(after)) : value)],
  ],
});
export const lacks = (fact): Piece => ({ answers: [[fact, missing()]] });
export const cannotRead = (fact): Piece => ({
  answers: [[fact, failed("The probe image has no such program", "Use another image.")]],
});
export const has = (...objects): Piece => ({
  arrange(cluster) {
    for (const object of objects) cluster.objects.put(object);
  },
});
export const edits = (plural: string, id: string, patch: object): Piece => ({
  arrange: ({ objects }) => void objects.edit(plural, id, patch),
});

/** Every check passes, except those for which `rule` gives true or an outcome. */
export const drops = (rule) =>
  reads(traffic, ({ node, side, checks }, again) =>
    checks.map((check) => {
      const to = /^10\.128\.(\d)\./.exec(check.address)?.[1];
      const outcome = rule({ ...check, from: node, to: to && `n${to}`, side, again });
      return outcome === true ? "silent" : outcome || "ok";
    }),
  );

export const flowing = drops(() => false);
export const touches =
  (node: string) =>
  ({ from, to, side }) =>
    side === "pod" && Boolean(to) && [from, to].includes(node);
export const cutOff = (node: string) => drops(touches(node));
export const pairCutOff = (a: string, b: string) => drops((check) => touches(a)(check) && touches(b)(check));

/** Changes what `ip` or `bridge` lists on a node. With `once`, the second reading is as it was. */
export const listing = (node: string, table: string, edit, { once = false } = {}): Piece => ({
  arrange({ commands }) {
    const earlier = commands.toReversed();
    let calls = 0;
    commands.push((call) => {
      if (call.host?.name !== node || !call.argv.includes(table) || !call.argv.includes("show"))
        return undefined;
      if (once && calls++ > 0) return undefined;
      return printedJson(edit(JSON.parse(earlier.map((answer) => answer(call)).find(Boolean).stdout)));
    });
  },
});

export const tunnelOn = (node: string, change: object, options?) =>
  listing(
    node,
    "link",
    (links) => links.map((link) => (link.ifname === "vxlan.calico" ? { ...link, ...change } : link)),
    options,
  );

export const sysctls = (node: string, values: object): Piece => ({
  answers: [[networkSysctls({ node }), present({ "net/ipv4/ip_forward": 1, ...values })]],
});

export const refusesPods = (node: string, message: string): Piece => {
  const reason = `A probe pod cannot start on ${node}: Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "5c1": ${message}`;
  return { answers: [[probePod({ node }), failed(reason, "Check the CNI.")]] };
};

export const agents = (name: string, container: object = {}, more: object = {}) =>
  has(daemonSet(name, { hostNetwork: true, containers: [{ name, ...container }], ...more }));

export const podStatus = (app: string, node: string, status: object): Piece => ({
  arrange({ objects }) {
    const pod = objects
      .all("pods")
      .find(({ metadata, spec }) => metadata.labels["k8s-app"] === app && spec.nodeName === node);
    objects.edit("pods", `kube-system/${pod.metadata.name}`, { status });
  },
});

export const crashing = (app: string, node: string) =>
  podStatus(app, node, {
    containerStatuses: [{ name: app, restartCount: 6, state: { waiting: { reason: "CrashLoopBackOff" } } }],
  });

export function service(
  name: string,
  clusterIP: string,
  endpoints: Record<string, string>,
  { namespace = "default", labels = {}, port = 443 } = {},
) {
  return has(
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { name, namespace, labels },
      spec: { clusterIP, ports: [{ port }] },
    },
    {
      apiVersion: "discovery.k8s.io/v1",
      kind: "EndpointSlice",
      metadata: { name, namespace, labels: { "kubernetes.io/service-name": name } },
      ports: [{ port }],
      endpoints: Object.entries(endpoints).map(([nodeName, address]) => ({ addresses: [address], nodeName })),
    },
  );
}

export const policyOf = (apiVersion: string, kind: string, namespace?: string) =>
  has({ apiVersion, kind, metadata: { name: "deny", namespace } });

/** Whatever a probe pod sends is dropped, or only what `rule` picks. Hosts' own traffic passes. */
export const denied = (rule = (_check) => true) =>
  mix(
    policyOf("networking.k8s.io/v1", "NetworkPolicy", "kube-system"),
    drops((check) => check.side === "pod" && rule(check)),
    reads(podPing, { answered: !rule({ kind: "icmp" }) }),
  );

export const [API, DNS, CACHE] = ["10.96.0.1", "10.96.0.10", "169.254.25.10"];
export const DNS_PODS = { n1: "10.128.1.53", n2: "10.128.2.53" };
const dnsLabels = { "k8s-app": "kube-dns" };

export const dnsService = (endpoints: Record<string, string> = DNS_PODS) =>
  service("coredns", DNS, endpoints, { namespace: "kube-system", labels: dnsLabels, port: 53 });

export const dnsDeployment = (replicas: number) =>
  has({
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name: "coredns", namespace: "kube-system", labels: dnsLabels },
    spec: { replicas, template: {} },
  });

const dnsPod = ([nodeName, podIP]) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: {
    name: `coredns-${nodeName}`,
    namespace: "kube-system",
    labels: dnsLabels,
    ownerReferences: [
      { apiVersion: "apps/v1", kind: "ReplicaSet", name: "coredns-1", uid: "rs", controller: true },
    ],
  },
  spec: { nodeName, volumes: [{ name: "config", configMap: { name: "coredns" } }] },
  status: {
    phase: "Running",
    podIP,
    conditions: [{ type: "Ready", status: "True" }],
    containerStatuses: [{ name: "coredns", ready: true, state: { running: {} } }],
  },
});

export const withServices = mix(service("kubernetes", API, { n1: "198.18.0.11" }), flowing);

/** CoreDNS on n1 and n2, and a cache on every node. */
export const withDns = mix(
  withServices,
  dnsService(),
  dnsDeployment(2),
  has(...Object.entries(DNS_PODS).map(dnsPod)),
  agents("nodelocaldns"),
  reads(probePod, ({ node }) => ({
    address: `10.128.${node[1]}.10`,
    mtu: 1450,
    nameserver: CACHE,
    clusterDomain: "cluster.local",
  })),
);
