import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import { routes } from "../../../../shared/domain/facts/network.ts";
import { nodeResolvers, type ServiceRoute } from "../../../../shared/domain/facts/services.ts";
import { addressIn, PING_BYTES, type ProbePod } from "../../../../shared/domain/facts/traffic.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { addressType, familyOf } from "../../../../shared/domain/ip.ts";
import type { Context } from "../../../../shared/domain/playbook.ts";
import { corefileOf, ROOT_FORWARD } from "../../lib/network/corefile.ts";
import { serverPods } from "../../lib/network/dns-pods.ts";
import { lookUp } from "../../lib/network/service-paths.ts";
import { firstReading } from "../../lib/readings.ts";
import { type Attempt, send, type TrafficResult } from "../../lib/traffic.ts";
import { type Endpoint, isBeyondNode, parseEndpoint, type Settings } from "./settings.ts";

const NODE_FILE = "/etc/resolv.conf";
const MOST_RESOLVERS = 3;
/** Resolvers answer for it themselves, so it shows life even in one that can reach nothing further. */
const LOCAL_NAME = "localhost";

/** Where the cluster's DNS sends other names. */
export interface Forwarding {
  dns: ServiceRoute;
  targets: string[];
  /** The Corefile was not seen, so `targets` is the stock one's. */
  assumed?: { lack?: FailedEvidence };
}

export function* forwardingOf(dns: ServiceRoute): Inquiry<Forwarding> {
  function* read(): Inquiry<Forwarding> {
    const [pod] = yield* serverPods();
    const corefile = pod && (yield* corefileOf(pod));
    if (!corefile) return { dns, targets: [NODE_FILE], assumed: {} };
    return { dns, targets: ROOT_FORWARD.exec(corefile.text)?.[2]?.split(/\s+/) ?? [] };
  }
  return yield* orElse(read(), (lack) => ({ dns, targets: [NODE_FILE], assumed: { lack } }));
}

/** Those that speak plain DNS. An address of the node or the cluster itself is no upstream. */
function* upstreamsOf(node: string, pod: ProbePod, { dns, targets }: Forwarding): Inquiry<Endpoint[]> {
  const fromFile = targets.includes(NODE_FILE) ? yield* need(nodeResolvers({ node })) : [];
  return [...new Set([...targets.map((target) => target.replace(/^dns:\/\//, "")), ...fromFile])]
    .flatMap((text) => parseEndpoint(text) ?? [])
    .filter(
      ({ address }) =>
        addressType(address) !== "loopback" && ![dns.address, pod.nameserver].includes(address),
    )
    .slice(0, MOST_RESOLVERS);
}

/** The same traffic from a node and from a pod on it. Only the pod asks the cluster's DNS. */
export interface Comparison {
  node: string;
  pod: ProbePod;
  fromNode: TrafficResult[];
  fromPod: TrafficResult[];
}

const reach = (path: Attempt["path"], to: string, { address, port }: Endpoint): Attempt => ({
  to,
  path,
  check: port ? { kind: "connect", address, port } : { kind: "icmp", address, bytes: PING_BYTES },
});

export function* compare(
  node: string,
  pod: ProbePod,
  forwarding: Forwarding | undefined,
  { settings, now }: Context<Settings>,
  reading = firstReading,
): Inquiry<Comparison> {
  const [upstreams, table] = yield* all([
    forwarding ? upstreamsOf(node, pod, forwarding) : all([]),
    orElse(need(routes({ node })), () => []),
  ]);
  // No such name exists, and no cache has seen it, so an answer shows that the query went upstream.
  const names = [...(upstreams.length > 0 ? [`kubemend-${now}.invalid`] : []), ...settings.names];
  const resolver = forwarding && (pod.nameserver ?? forwarding.dns.address);
  const gateway = table.find(({ dst }) => dst === "default")?.gateway;

  const addresses = [
    ...upstreams.flatMap(({ address, port }) =>
      [LOCAL_NAME, ...names].map(
        (name): Attempt => ({ to: address, path: "upstream DNS UDP", check: lookUp(name, address, port) }),
      ),
    ),
    ...settings.targets.flatMap((target) => {
      const endpoint = parseEndpoint(target);
      return endpoint ? reach("outside target", target, endpoint) : [];
    }),
    ...(gateway && isBeyondNode(gateway) ? [reach("gateway ICMP", gateway, { address: gateway })] : []),
  ];
  const lookUps = resolver
    ? names.map((name): Attempt => ({ to: name, path: "outside name", check: lookUp(name, resolver) }))
    : [];
  const [fromNode, fromPod] = yield* all([
    send(
      node,
      "host",
      [...addresses, ...upstreams.map(({ address }) => reach("upstream ICMP", address, { address }))],
      reading,
    ),
    send(
      node,
      "pod",
      [...addresses.filter(({ check }) => addressIn(pod, familyOf(check.address))), ...lookUps],
      reading,
    ),
  ]);
  return { node, pod, fromNode, fromPod };
}
