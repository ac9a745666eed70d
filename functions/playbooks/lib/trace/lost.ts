import { code } from "../../../../shared/domain/advice.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { withPort } from "../../../../shared/domain/ip.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";
import { ipvsMistake, servesByIpvs } from "./ipvs.ts";
import { innerOf, isAt, type Journey, type Leg, nextPlace, type Passage, type Stop } from "./journey.ts";
import {
  deviceDown,
  fdbEntry,
  queueDrop,
  redirected,
  strayFrame,
  tooLarge,
  turnsAt,
  unresolvedNeighbour,
  wrongFdb,
  wrongNeighbour,
  wrongRoute,
} from "./links.ts";
import {
  deviceOf,
  dropAt,
  holds,
  isTunnel,
  type Loss,
  labelOf,
  nameOf,
  type Place,
  peerOf,
  unseen,
  whereToRun,
} from "./model.ts";
import {
  droppedByLegacy,
  droppedByRule,
  packetOf,
  unreadLegacy,
  untrackedByRule,
  whatOf,
} from "./netfilter.ts";
import { deadEnd, forwardingOff, ipsecBlock, reversePath, routeDrop, settingDrop, wayOf } from "./routes.ts";
import { after } from "./words.ts";

// The last place that saw a packet leaves few ways in which it can have been lost. Each function here is one such place.

export const firm = (drop: Drop | undefined): Loss | undefined => drop && { drop, firm: true };
const likely = (drop: Drop | undefined): Loss | undefined => drop && { drop, firm: false };

/** A queue that drops some packets may only be holding this one, unless it is empty. */
function inQueue(...where: Parameters<typeof queueDrop>): Loss | undefined {
  const [, { seen }, , , device] = where;
  const drop = queueDrop(...where);
  return drop && { drop, firm: !seen.queues.some((one) => one.device === device && one.backlog) };
}

export function vanished(place: Place, what: string, where: string): Loss {
  const counters = Object.keys(place.seen.counters);
  return unseen(
    `On ${labelOf(place)}, ${what} was last seen ${where}, and no rule, route or setting there accounts for its loss.`,
    ...(counters.length > 0 ? [`These counters rose meanwhile: ${listOf(counters)}.`] : []),
    "pwru or Retis can show the kernel function that drops it.",
  );
}

export function blindSpot(place: Place): Loss | undefined {
  const { blind } = place.seen;
  return blind && unseen(`Packets could not be watched on ${labelOf(place)}. ${blind.reason}.`, blind.remedy);
}

function hiddenStretch({ flow, places }: Journey, { direction }: Leg, { place }: Stop): Loss | undefined {
  const { name, datapath } = flow.cni ?? {};
  const programs = places.flatMap(({ seen }) =>
    seen.queues.flatMap(({ text }) => /^filter .*? bpf (.*)/.exec(text)?.[1] ?? []),
  );
  if (!datapath || (datapath.programs && !programs.some((text) => datapath.programs?.test(text))))
    return undefined;
  const nodes = [...new Set(places.map(({ node }) => node))];
  return unseen(
    `The ${direction} was last seen on ${labelOf(place)}. From there to the next pod, ${name} carries it with ${datapath.name}, which a trace cannot see into.`,
    `Run this in ${name}'s agent on ${listOf(nodes)}, while the traffic flows:`,
    code(...datapath.watch(flow.from.address, flow.backends[0]?.address ?? flow.address)),
  );
}

function* insideHook(journey: Journey, leg: Leg, stop: Stop, last: Passage, hook: string): Inquiry<Loss> {
  const { direction } = leg;
  const { place } = stop;
  const legacy = yield* droppedByLegacy(journey, leg, stop, last);
  if (legacy) return legacy;
  const way = yield* wayOf(place, last);
  const path = "netfilter/nf_conntrack_max";
  const most = way.state.sysctls[path] ?? 0;
  const summary = `On ${labelOf(place)}, the conntrack table is full, so the ${direction} cannot be tracked and is dropped.`;
  const isFull =
    place.seen.counters.Conntrackdrop &&
    (way.state.sysctls["netfilter/nf_conntrack_count"] ?? 0) >= most * 0.9;
  return (
    firm(
      isFull
        ? settingDrop(way, direction, { mechanism: "conntrack", path, to: most * 2, summary })
        : undefined,
    ) ??
    // A packet that gets a mark or a new destination on its way out is routed again, and so is a bridged one.
    firm(hook === "output" ? deadEnd(way, direction, journey.flow.cni?.name) : undefined) ??
    unreadLegacy(stop, last) ??
    vanished(place, whatOf(direction, last), `in the ${hook} hook`)
  );
}

function* beforeRouting(journey: Journey, leg: Leg, stop: Stop, last: Passage): Inquiry<Loss> {
  const { direction } = leg;
  const { place } = stop;
  const port = deviceOf(place, last.packet.iif);
  const iif =
    port?.master && deviceOf(place, port.master)?.linkinfo?.info_kind === "bridge"
      ? port.master
      : last.packet.iif;
  const packet = { ...last.packet, iif };
  const way = yield* wayOf(place, { ...last, packet });
  const out = deviceOf(place, after(way.route, "dev"));
  const isLocal = way.route?.startsWith("local ");
  const cni = journey.flow.cni?.name;
  const next = nextPlace(journey, place, packet.destination);
  const loops =
    packet.ttl <= 1 && !isLocal
      ? routeDrop(way, direction, `sends the ${direction} round in a loop`, cni)
      : undefined;
  const ports = [port, next?.pod && peerOf(place, next)].flatMap((one) => one?.ifname ?? []);
  const blocked = way.state.bridgePorts.filter(
    (line) =>
      ports.some((name) => line.split(/[ @:]+/)[1] === name) &&
      !/state forwarding(?!.*isolated on)/.test(line),
  );
  const bridge = dropAt(place, direction, {
    mechanism: "other",
    rule: blocked[0]?.replace(/ \\.*?(isolated on|$).*/, " $1").trim() ?? null,
    summary: `On ${labelOf(place)}, a port of the bridge ${iif} does not forward the ${direction}.`,
    cure: [`${whereToRun(place)}, check the port's state:`, code("bridge -d link show")],
  });
  return (
    firm(
      deviceDown(place, direction, next?.pod && peerOf(place, next)) ??
        forwardingOff(way, direction, iif ?? "") ??
        deadEnd(way, direction, cni) ??
        reversePath(way, direction, packet) ??
        (isLocal ? undefined : tooLarge(place, direction, packet.length, out, way.route)) ??
        loops,
    ) ??
    (blocked.length > 0
      ? likely(bridge)
      : firm(ipsecBlock(way, direction, packet, isLocal ? /in/ : /fwd|out/))) ??
    (iif === port?.ifname ? undefined : inQueue(journey, place, direction, "ingress", iif)) ??
    vanished(place, whatOf(direction, last), `coming in by ${last.packet.iif}`)
  );
}

/** The tunnel's packet was handed to the node, and nothing came out of it. */
function notUnwrapped(journey: Journey, leg: Leg, { place }: Stop, last: Passage): Loss {
  const { direction } = leg;
  const sender = leg.stops.at(-2);
  const entered = sender && deviceOf(sender.place, innerOf(leg).at(-1)?.packet.oif);
  const { info_kind: kind, info_data: theirs } = entered?.linkinfo ?? {};
  const tunnels = place.stack.devices.filter(({ linkinfo }) => kind && linkinfo?.info_kind === kind);
  const device = tunnels.find(
    ({ linkinfo }) => linkinfo?.info_data?.id === theirs?.id && linkinfo?.info_data?.port === theirs?.port,
  );
  const describe = (data: typeof theirs) =>
    kind === "vxlan" ? `vxlan id ${data?.id} dstport ${data?.port}` : `${kind}`;
  const mismatch = dropAt(place, direction, {
    mechanism: "other",
    rule:
      tunnels.map((one) => `${one.ifname}: ${describe(one.linkinfo?.info_data)}`).join("; ") ||
      `no ${kind} device`,
    owner: journey.flow.cni?.name,
    summary: `The tunnel's packet reaches ${labelOf(place)}, which has no device for it (${describe(theirs)}).`,
    cure: [`Restart the CNI's agent on ${place.node}, which makes the tunnel's device.`],
  });
  return (
    firm(entered && !device ? mismatch : deviceDown(place, direction, device)) ??
    inQueue(journey, place, direction, "ingress", device?.ifname) ??
    vanished(place, whatOf(direction, last), "as it was handed to the tunnel's device")
  );
}

function leftCluster(
  { flow, sent }: Journey,
  { direction }: Leg,
  place: Place,
  { packet, outer }: Passage,
): Loss {
  const left = `The ${direction} left ${place.node} by ${packet.oif} for ${packet.destination}`;
  const backend = flow.backends.find(({ address }) => address === packet.destination);
  if (backend?.node || outer || direction === "reply" || isTunnel(deviceOf(place, packet.oif)))
    return unseen(`${left}, and its far end was not watched.`);
  if (flow.protocol === "udp" && !flow.query && sent.outcome === "silent")
    return unseen(
      `${left}, outside the cluster. An empty datagram calls for no answer, so it may have arrived.`,
    );
  const isBare = flow.from.pod !== undefined && !holds(place, packet.source);
  const masquerade = `It left with the pod's own address, ${packet.source}. Unless the network routes that back, have the CNI masquerade it.`;
  return {
    firm: sent.outcome !== "silent",
    drop: dropAt(undefined, direction, {
      mechanism: sent.outcome === "refused" ? "no-listener" : "other",
      rule: null,
      summary: `${left}, outside the cluster, and ${sent.error ? `the answer was "${sent.error}"` : "no answer came back"}.`,
      cure: [isBare && !sent.error ? masquerade : "Check that host, and the firewalls on the way to it."],
    }),
  };
}

function* afterLeaving(journey: Journey, leg: Leg, stop: Stop): Inquiry<Loss> {
  const { direction } = leg;
  const { place, passages } = stop;
  const [last, inner] = [passages.at(-1), passages.findLast(({ outer }) => !outer)];
  if (!last || !inner) return vanished(place, `the ${direction}`, "as it left");
  const cni = journey.flow.cni?.name;
  const next = nextPlace(journey, place, inner.packet.destination);
  const turns = yield* turnsAt(stop);
  for (const turn of turns) {
    const wrong = (yield* wrongRoute(journey, leg, turn, next)) ?? wrongNeighbour(turn, direction, next);
    const found =
      wrong ?? (next && turn.entry?.includes("lladdr") ? wrongFdb(turn, direction, next, cni) : undefined);
    if (found) return { drop: found, firm: true };
  }
  const turn = turns.at(-1);
  const device = deviceOf(place, last.packet.oif);
  const far = next?.pod
    ? next.stack.devices.find(({ ifindex }) => ifindex === device?.link_index)
    : undefined;
  const hop = turn?.nextHop ?? last.packet.destination;
  const nic = next?.stack.devices.find(({ addr_info }) => addr_info.some(({ local }) => local === hop));
  const entrance = next && (place.pod ? peerOf(next, place) : (far ?? nic));
  const hasLeft = isAt(last, "egress") || !place.seen.seesEgress;
  const { length } = last.packet;
  const unresolved = turn && !isAt(last, "egress") ? unresolvedNeighbour(turn, direction) : undefined;
  // A queue that drops everything drops ARP too.
  const veth = next?.pod ? peerOf(place, next) : undefined;
  const farEnd = entrance ?? next?.stack.devices.find(({ ifindex }) => ifindex === veth?.link_index);
  const starved =
    queueDrop(journey, place, direction, "egress", (veth ?? device)?.ifname) ??
    (next && queueDrop(journey, next, "reply", "egress", farEnd?.ifname));
  const found =
    firm((next && deviceDown(next, direction, entrance)) ?? deviceDown(place, direction, device)) ??
    likely(unresolved && (starved ?? unresolved)) ??
    inQueue(journey, place, direction, "egress", device?.ifname) ??
    // A bridge silently drops what is too large for its port.
    firm(veth?.master ? tooLarge(place, direction, length, veth) : undefined) ??
    firm(hasLeft ? undefined : tooLarge(place, direction, length, device, turn?.way.route)) ??
    firm(
      next && !isTunnel(device)
        ? tooLarge(next, direction, Math.min(length, device?.mtu ?? length), entrance)
        : undefined,
    ) ??
    (next && !isTunnel(device) ? inQueue(journey, next, direction, "ingress", entrance?.ifname) : undefined);
  if (found) return found;
  if (!hasLeft) return vanished(place, whatOf(direction, last), `on its way to ${device?.ifname}`);
  if (!next) return leftCluster(journey, leg, place, last);
  if (isTunnel(device) && turn) {
    const remote = after(fdbEntry(turn), "dst");
    const noWay = remote && deadEnd(yield* wayOf(place, { packet: { destination: remote } }), direction);
    return (
      firm(noWay || tooLarge(place, direction, length, device)) ??
      blindSpot(next) ??
      unseen(
        `The ${direction} entered the tunnel ${device?.ifname} on ${place.node}, and did not come out on ${next.node}. That tunnel's own packets could not be seen.`,
      )
    );
  }
  if (next.seen.blind || next.node === place.node)
    return blindSpot(next) ?? vanished(place, `the ${direction}`, `leaving by ${device?.ifname}`);
  const what = whatOf(direction, last);
  const { protocol, source, destination, port } = last.packet;
  return {
    firm: false,
    drop: dropAt(undefined, direction, {
      mechanism: "fabric",
      rule: null,
      packet: packetOf(last),
      summary: `On ${place.node}, ${what} left by ${device?.ifname}, and it never reached ${next.node}.`,
      cure: [
        `Have the switches, firewalls or security groups between the nodes pass ${protocol.toUpperCase()} from ${source} to ${withPort(destination, protocol === "icmp" ? 0 : port)}.`,
      ],
    }),
  };
}

/** The request passed the node's NAT with the Service's address still on it. */
function* untranslated(journey: Journey, leg: Leg): Inquiry<Drop | undefined> {
  const { service, address, port, from } = journey.flow;
  const stop = leg.stops.find(({ place }) => !place.pod && place.node === (service?.entry ?? from.node));
  const passed = stop?.passages.some((one) => !one.outer && one.checkpoint?.at === "middle");
  const last = innerOf(leg).at(-1)?.packet;
  if (!service || !stop || !passed || last?.destination !== address || last.port !== port) return undefined;
  const isBridged = stop.passages.some((one) => one.family === "bridge" && isAt(one, "forward"));
  if (servesByIpvs(stop.place, address) || isBridged || (!service.entry && holds(stop.place, address)))
    return undefined;
  return (
    (yield* untrackedByRule(journey, leg)) ??
    dropAt(stop.place, "request", {
      mechanism: "service",
      rule: `no rule for ${withPort(address, port)}`,
      owner: "kube-proxy",
      summary: `On ${labelOf(stop.place)}, nothing translates the address of Service ${nameOf(service.object)} to an endpoint.`,
      cure: [
        `Check that kube-proxy runs on ${stop.place.node}, and read its log:`,
        code(`kubemend diagnose --node ${stop.place.node}`),
      ],
    })
  );
}

export function* notTranslated(journey: Journey): Inquiry<Loss | undefined> {
  const [stop] = journey.request.stops;
  if (!stop || hiddenStretch(journey, journey.request, stop)) return undefined;
  const ipvs = yield* ipvsMistake(journey);
  if (ipvs) return firm(ipvs);
  const ending = journey.request.stops.at(-1)?.passages.at(-1);
  // kube-proxy's own refusal says more.
  const isOwn = ending?.table === "kube-proxy" || ending?.steps.at(-1)?.chain.startsWith("KUBE-");
  return isOwn ? undefined : firm(yield* untranslated(journey, journey.request));
}

/** Explains a leg that was seen to start, and not to end. */
export function* whereLost(journey: Journey, leg: Leg): Inquiry<Loss> {
  const stop = leg.stops.at(-1);
  const last = stop?.passages.at(-1);
  if (!stop || !last) return unseen(`The ${leg.direction} was not seen anywhere.`);
  const taken = stop.passages.find(({ steps }) => steps.some(({ verdict }) => verdict === "stolen"));
  const ruled =
    firm(yield* strayFrame(journey, leg)) ??
    (yield* droppedByRule(journey, leg, stop, last)) ??
    (taken && (yield* droppedByRule(journey, leg, stop, taken))) ??
    firm(redirected(journey, stop, leg.direction));
  if (ruled) return ruled;
  const { hook = "", at } = stop.passages.findLast(({ checkpoint }) => checkpoint)?.checkpoint ?? {};
  if (at !== "end") return yield* insideHook(journey, leg, stop, last, hook);
  const hidden = stop.place.pod && !isAt(last, "egress") ? undefined : hiddenStretch(journey, leg, stop);
  if (hidden) return hidden;
  if (hook === "input") return notUnwrapped(journey, leg, stop, last);
  if (hook !== "ingress" && hook !== "prerouting") return yield* afterLeaving(journey, leg, stop);
  return yield* beforeRouting(journey, leg, stop, last);
}
