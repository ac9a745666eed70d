import { code } from "../../../../shared/domain/advice.ts";
import { isReady, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { udpEntries } from "../../../../shared/domain/facts/trace.ts";
import {
  type FlowPod,
  type FlowService,
  flowPods,
  flowSlices,
} from "../../../../shared/domain/facts/trace-objects.ts";
import { all, type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import { asAddress, isIpv6 } from "../../../../shared/domain/ip.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";
import type { Drop, FlowProtocol } from "../../../../shared/domain/trace.ts";
import { deleteCommand, leadsToGoneEndpoint } from "../conntrack.ts";
import { addressesOf, ifAllowed, invalid, isLive, unknownPort } from "./ends.ts";
import { type Backend, dropAt, type Flow, labelOf, nameOf, type Source } from "./model.ts";

type ServicePort = FlowService["spec"]["ports"][number];

export function choosePort(service: FlowService, wanted?: string, protocol?: FlowProtocol): ServicePort {
  const label = `Service ${nameOf(service)}`;
  if (protocol === "icmp") throw invalid(`${label} does not answer pings. Trace one of its ports`);
  const { ports } = service.spec;
  const known = ports.map(({ name, port, protocol }) => `${port}/${protocol}${name && ` (${name})`}`);
  const fitting = ports
    .filter((one) => (protocol ? one.protocol === protocol.toUpperCase() : one.protocol !== "SCTP"))
    .filter(({ name, port }) => wanted === undefined || wanted === name || Number(wanted) === port);
  const [first] = fitting;
  if (!first) throw unknownPort(label, [wanted, protocol?.toUpperCase()].filter(Boolean).join("/"), known);
  if (fitting.some(({ port }) => port !== first.port))
    throw invalid(`Say which port of ${label} to trace, as :PORT. It has ${listOf(known, 10)}`);
  return fitting.find((one) => one.protocol === "TCP") ?? first;
}

const selectorOf = ({ spec }: FlowService) =>
  Object.entries(spec.selector ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .join(",");

function* selectedPods(service: FlowService): Inquiry<FlowPod[]> {
  const labelSelector = selectorOf(service);
  if (!labelSelector) return [];
  return (yield* readList(flowPods({ namespace: service.metadata.namespace, labelSelector }))).filter(isLive);
}

/** A headless Service has no `address`, and the flow goes straight to its first endpoint. */
export function* flowToService(
  from: Source,
  object: FlowService,
  port: ServicePort,
  via: { address?: string; port: number; entry?: string },
): Inquiry<Flow> {
  const { namespace, name } = object.metadata;
  const [slices, pods] = yield* all([
    readList(flowSlices({ namespace, labelSelector: `kubernetes.io/service-name=${name}` })),
    selectedPods(object),
  ]);
  const endpoints = slices.flatMap(({ ports, endpoints }) =>
    endpoints.flatMap(({ addresses: [first = ""], nodeName, conditions }) => {
      const address = asAddress(first);
      const target = ports.find((one) => one.name === port.name)?.port;
      if (!address || !target || isIpv6(address) !== isIpv6(from.address)) return [];
      const pod = pods.find((one) => addressesOf(one).includes(address));
      return { address, port: target, node: nodeName ?? pod?.spec.nodeName, pod, ...conditions };
    }),
  );
  // With none that is ready, kube-proxy uses those that still serve while they end.
  const ready = endpoints.filter((one) => one.ready);
  const backends: Backend[] = ready.length > 0 ? ready : endpoints.filter((one) => one.serving);
  const protocol = port.protocol === "UDP" ? "udp" : "tcp";
  const [first] = backends;
  if (!via.address && first)
    return { from, protocol, address: first.address, port: first.port, backends: [first] };
  const service = { object, port, known: endpoints.map(({ address }) => address), entry: via.entry };
  return { from, protocol, address: via.address ?? "", port: via.port, backends, service };
}

const declared = (pod: FlowPod, protocol: string) =>
  pod.spec.containers.flatMap(({ ports }) => ports).filter((port) => port.protocol === protocol);

function mistake(object: FlowService, setting: string, summary: string, ...cure: Drop["cure"]): Drop {
  const rule = `Service ${nameOf(object)}: ${setting}`;
  return dropAt(undefined, "request", { mechanism: "service", rule, summary, cure });
}

const edit = ({ metadata: { namespace, name } }: FlowService) =>
  code(`kubectl -n ${namespace} edit service ${name}`);

export function wrongTargetPort({ object, port }: NonNullable<Flow["service"]>, fact: string): Drop {
  const target = port.targetPort ?? port.port;
  const summary = `Service ${nameOf(object)} sends to the targetPort ${target}, but ${fact}.`;
  return mistake(object, `targetPort: ${target}`, summary, "Set targetPort to the pod's port:", edit(object));
}

export const declaresPort = ({ pod, port }: Backend, protocol: string): boolean =>
  pod !== undefined && declared(pod, protocol.toUpperCase()).some((one) => one.containerPort === port);

function* whyNoEndpoint(service: NonNullable<Flow["service"]>): Inquiry<Drop> {
  const { object, port } = service;
  const [label, selector, { namespace }] = [`Service ${nameOf(object)}`, selectorOf(object), object.metadata];
  if (!selector) {
    const summary = `${label} has no selector, and no EndpointSlice gives it a ready endpoint.`;
    return mistake(object, "no selector", summary, "Give it a selector, or an EndpointSlice:", edit(object));
  }
  const pods = yield* selectedPods(object);
  if (pods.length === 0) {
    const look = code(`kubectl -n ${namespace} get pods --show-labels`);
    const summary = `The selector of ${label}, ${selector}, matches no pod.`;
    return mistake(object, `selector: ${selector}`, summary, "Compare it with the pods' labels:", look);
  }
  const names = pods.flatMap((pod) => declared(pod, port.protocol).flatMap(({ name }) => name ?? []));
  if (typeof port.targetPort === "string" && !names.includes(port.targetPort))
    return wrongTargetPort(service, "its pods have no port of that name");
  const selected = pods.map(({ metadata }) => metadata.name);
  const summary = `${label} has no ready endpoint. It selects ${listOf(selected, 3)}`;
  const down = (yield* ifAllowed(readList(nodes())))
    .filter((node) => !isReady(node))
    .map(({ metadata }) => metadata.name);
  const homes = [...new Set(pods.map(({ spec }) => spec.nodeName ?? ""))];
  if (homes.every((node) => down.includes(node)))
    return mistake(
      object,
      "no ready endpoint",
      `${summary}, on ${listOf(homes, 3)}, which ${homes.length > 1 ? "are" : "is"} not Ready.`,
      `Bring ${listOf(homes, 3)} back. If a Deployment owns the pods, and another node may run them, deleting them is quicker:`,
      code(`kubectl -n ${namespace} delete pods --wait=false -l ${selector}`),
    );
  const look = code(`kubectl -n ${namespace} describe pods -l ${selector}`);
  return mistake(object, "no ready endpoint", `${summary}.`, "Find out why its pods are not ready:", look);
}

/** `certain` ones need no packet. The others are what the API suggests, and a packet can disprove them. */
export function* serviceMistake(flow: Flow): Inquiry<{ drop: Drop; certain: boolean } | undefined> {
  const { service, backends, from, protocol } = flow;
  if (!service) return undefined;
  if (backends.length === 0) return { drop: yield* whyNoEndpoint(service), certain: true };
  const { object, entry } = service;
  const key = entry ? "externalTrafficPolicy" : "internalTrafficPolicy";
  const node = entry ?? from.node;
  const applies = entry ? entry !== from.node : object.spec.clusterIPs.includes(flow.address);
  if (applies && object.spec[key] === "Local" && !backends.some((one) => one.node === node)) {
    const summary = `Service ${nameOf(object)} has ${key}: Local, and no ready endpoint on ${node}.`;
    const cure = `Use a node that runs one of its pods, or set ${key} to Cluster:`;
    // kube-proxy lets a pod's packets past externalTrafficPolicy, if it can tell them by their address.
    const drop = mistake(object, `${key}: Local`, summary, cure, edit(object));
    return { drop, certain: !entry || !from.pod };
  }
  const ports = backends.flatMap(({ pod }) => (pod ? declared(pod, protocol.toUpperCase()) : []));
  if (ports.length === 0 || backends.some((one) => declaresPort(one, protocol))) return undefined;
  const numbers = [...new Set(ports.map(({ containerPort }) => `${containerPort}`))];
  return { drop: wrongTargetPort(service, `its pods declare only ${listOf(numbers)}`), certain: false };
}

/** A client that keeps its UDP port keeps its conntrack entry, which a trace from a new port never meets. */
export function* staleEntries({ service, protocol, from, address, port }: Flow): Inquiry<Drop | undefined> {
  if (!service || protocol !== "udp") return undefined;
  const [entries, listed] = yield* all([
    ifAllowed(readList(udpEntries({ node: from.node, source: from.address, address, port }))),
    ifAllowed(readList(nodes())),
  ]);
  const node = listed.find(({ metadata }) => metadata.name === from.node);
  const stale = entries.filter(({ leadsTo }) =>
    leadsToGoneEndpoint({ address, port, leadsTo }, service.known, node),
  );
  const [first] = stale;
  if (!first) return undefined;
  const gone = [...new Set(stale.map(({ leadsTo }) => leadsTo))];
  return dropAt({ node: from.node }, "request", {
    mechanism: "conntrack",
    rule: first.text,
    owner: "kube-proxy",
    summary: `On ${from.node}, conntrack still sends ${count(stale.length, "flow")} of ${labelOf(from)} to ${listOf(gone)}, which is no endpoint of Service ${nameOf(service.object)}.`,
    cure: [
      `On ${from.node}, delete the stale entries:`,
      code(...gone.map((leadsTo) => deleteCommand({ address, port, leadsTo }))),
    ],
  });
}
