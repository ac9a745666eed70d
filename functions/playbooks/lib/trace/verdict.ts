import { code } from "../../../../shared/domain/advice.ts";
import type { Packet, Stack } from "../../../../shared/domain/facts/trace.ts";
import { type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import { addressType, isIpv6, withPort } from "../../../../shared/domain/ip.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Direction, Drop } from "../../../../shared/domain/trace.ts";
import { arrivalOf, innerOf, type Journey } from "./journey.ts";
import { deviceDown, tooLarge } from "./links.ts";
import { blindSpot, firm, notTranslated, vanished, whereLost } from "./lost.ts";
import {
  type Backend,
  deviceOf,
  dropAt,
  type Flow,
  type Loss,
  labelOf,
  nameOf,
  type Place,
  unseen,
} from "./model.ts";
import { droppedByRule, endsPacket, rewrittenByRule, untrackedByRule } from "./netfilter.ts";
import { deadEnd, ipsecBlock, type Routed, settingDrop, wayOf } from "./routes.ts";
import { declaresPort, wrongTargetPort } from "./service.ts";
import { after } from "./words.ts";

const takes = (bound: string, address: string) =>
  bound === "*" || bound === address || bound === (isIpv6(address) ? "::" : "0.0.0.0");

export function noListener(flow: Flow, to: Backend, { listeners }: Stack): Drop | undefined {
  const { protocol, service } = flow;
  const own = listeners.filter((one) => one.protocol === protocol);
  const onPort = own.filter(({ port }) => port === to.port);
  if (protocol === "icmp" || onPort.some(({ address }) => takes(address, to.address))) return undefined;
  const label = labelOf(to);
  const [bound] = onPort;
  if (bound) {
    const socket = withPort(bound.address, bound.port);
    const where = addressType(bound.address) === "loopback" ? "on loopback" : `on ${bound.address}`;
    return dropAt(to, "request", {
      mechanism: "no-listener",
      rule: `${protocol} LISTEN ${socket}`,
      summary: `In ${label}, the program listens on port ${to.port} only ${where}, and not on ${to.address}.`,
      cure: [`Have it listen on ${isIpv6(to.address) ? "[::]" : "0.0.0.0"}:${to.port}.`],
    });
  }
  const open = [
    ...new Set(own.filter(({ address }) => takes(address, to.address)).map(({ port }) => `${port}`)),
  ];
  if (service && to.pod && open.length > 0 && !declaresPort(to, protocol))
    return {
      ...wrongTargetPort(service, `${label} listens only on ${listOf(open)}`),
      node: to.node ?? null,
      pod: nameOf(to.pod),
    };
  return dropAt(to, "request", {
    mechanism: "no-listener",
    rule: `no ${protocol} listener on ${withPort(to.address, to.port)}`,
    summary: `Nothing listens on ${protocol.toUpperCase()} port ${to.port} in ${label}.${open.length > 0 ? ` It listens on ${listOf(open)}.` : ""}`,
    cure: ["Check the port, and that the program has started."],
  });
}

function listenerMissing({ flow, request }: Omit<Journey, "lostTogether">): Drop | undefined {
  const arrival = arrivalOf(request);
  if (!arrival) return undefined;
  const { place, packet } = arrival;
  const to = { node: place.node, pod: place.pod, address: packet.destination, port: packet.port };
  return noListener(flow, to, place.stack);
}

/** An empty datagram calls for no answer, so reaching the socket is all that it can do. */
export function hasArrived(journey: Omit<Journey, "lostTogether">): boolean {
  const { sent, flow, request, reply } = journey;
  if (sent.outcome === "answered") return true;
  if (sent.outcome !== "silent" || listenerMissing(journey)) return false;
  if (flow.protocol === "udp" && reply.stops.length === 0) return arrivalOf(request) !== undefined;
  const home = arrivalOf(reply);
  const isHome =
    home?.place === journey.places[0] &&
    home?.packet.source === flow.address &&
    home.packet.port === sent.port;
  // Neither an empty answer nor the answer to a padded packet shows at the sender's socket.
  return isHome && (flow.protocol === "udp" || journey.size !== undefined);
}

const answerTo = ({ source, destination, protocol, port, sourcePort }: Packet): Routed => ({
  packet: { destination: source, source: destination, protocol, sourcePort: port, port: sourcePort },
});

/** Explains a packet that its own sender could not route. */
function* neverSent(
  journey: Journey,
  place: Place,
  direction: Direction,
  routed: Routed,
): Inquiry<Loss | undefined> {
  const way = yield* wayOf(place, routed);
  const out = deviceOf(place, after(way.route, "dev"));
  const down = place.pod && place.stack.devices.find(({ link_index }) => link_index !== undefined);
  return firm(
    deviceDown(place, direction, out ?? down) ??
      deadEnd(way, direction, journey.flow.cni?.name) ??
      ipsecBlock(way, direction, routed.packet, /out/) ??
      tooLarge(place, direction, routed.packet.length ?? 0, out, way.route),
  );
}

function* noReply(journey: Journey, place: Place, { packet }: { packet: Packet }): Inquiry<Loss> {
  const { source, protocol, port } = packet;
  const back = answerTo(packet);
  const unrouted = yield* neverSent(journey, place, "reply", back);
  if (unrouted) return unrouted;
  const way = yield* wayOf(place, back);
  const path = isIpv6(source) ? "ipv6/icmp/echo_ignore_all" : "ipv4/icmp_echo_ignore_all";
  if (protocol === "icmp" && way.state.sysctls[path] === 1) {
    const summary = `The request reaches ${labelOf(place)}, which is set to ignore pings.`;
    return { drop: settingDrop(way, "request", { mechanism: "other", path, to: 0, summary }), firm: true };
  }
  const refused = ipsecBlock(way, "request", packet, /in/);
  if (refused) return { drop: refused, firm: false };
  const overflows = place.seen.counters.TcpExtListenOverflows ?? 0;
  if (protocol !== "tcp" || overflows < journey.lostTogether)
    return vanished(place, "the request", "as it was handed to the socket");
  const drop = dropAt(place, "request", {
    mechanism: "no-listener",
    rule: `TcpExtListenOverflows rose by ${overflows}`,
    summary: `In ${labelOf(place)}, the queue of port ${port} is full, because the program does not accept its connections.`,
    cure: ["Find out why the program is stuck or overloaded.", code("ss -lnt")],
  });
  return { drop, firm: false };
}

/** A connection counts as made at its SYN-ACK, so a rule may still drop all that follows. */
function* droppedAfterHandshake(journey: Journey): Inquiry<Loss | undefined> {
  const { request } = journey;
  for (const stop of request.stops) {
    const ack = stop.passages.find(({ packet, steps }) => packet.flags === "ack" && steps.some(endsPacket));
    const passed = request.stops
      .at(-1)
      ?.place.seen.visits.some(
        ({ packet, checkpoint }) =>
          packet.flags === "ack" && checkpoint?.hook === "input" && checkpoint.at === "end",
      );
    if (ack && !passed) return yield* droppedByRule(journey, request, stop, ack);
  }
  return undefined;
}

function* explain(journey: Journey): Inquiry<Loss | undefined> {
  const { flow, request, reply, sent, places } = journey;
  const [sender] = places;
  const arrived = hasArrived(journey);
  const rewritten = yield* rewrittenByRule(journey, request);
  const arrival = arrivalOf(request);
  if (arrived) {
    const isAway = (address: string) => !flow.backends.some((one) => one.address === address);
    // A service mesh turns a pod's traffic to a proxy in the same pod.
    if (rewritten?.pod && arrival && arrival.place === sender && isAway(arrival.packet.destination))
      return unseen(
        `A proxy inside ${labelOf(sender)} took the connection, by the rule "${rewritten.rule}". What it does with it cannot be seen.`,
        "Ask the service mesh, or trace from the pod's node.",
      );
    const isInside = flow.backends.some(({ node }) => node);
    const isDiverted = rewritten && !rewritten.pod && isInside && rewritten.summary.includes(" instead");
    if (isDiverted) return firm(rewritten);
    if (arrival && reply.stops.length === 0 && sent.outcome === "silent")
      return yield* neverSent(journey, arrival.place, "reply", answerTo(arrival.packet));
    return yield* droppedAfterHandshake(journey);
  }
  if (rewritten) return firm(rewritten);
  if (!sender) return unseen("Nothing was sent.");
  if (request.stops.length === 0) {
    const packet = {
      destination: flow.address,
      protocol: flow.protocol,
      sourcePort: sent.port,
      port: flow.port,
    };
    return (
      (yield* neverSent(journey, sender, "request", {
        packet: { ...packet, source: flow.from.address, length: journey.size },
      })) ??
      blindSpot(sender) ??
      unseen(`No packet left ${labelOf(sender)}${sent.error ? `: ${sent.error}` : ""}.`)
    );
  }
  const loss = (yield* notTranslated(journey)) ?? firm(listenerMissing(journey));
  if (loss) return loss;
  if (!arrival) return yield* whereLost(journey, request);
  if (reply.stops.length === 0) return yield* noReply(journey, arrival.place, arrival);
  const turned = yield* rewrittenByRule(journey, reply);
  if (turned) return firm(turned);
  const home = arrivalOf(reply);
  if (home?.place === sender && home.packet.source === flow.address && home.packet.port === sent.port)
    return unseen(
      `The reply reached ${labelOf(sender)}, and its socket ${sent.error ? `said "${sent.error}"` : "did not take it"}.`,
    );
  if (!home) return yield* whereLost(journey, reply);
  const untracked = (yield* untrackedByRule(journey, reply)) ?? (yield* untrackedByRule(journey, request));
  const { source, sourcePort } = innerOf(reply).at(-1)?.packet ?? home.packet;
  const drop = dropAt(
    places.find(({ node, pod }) => node === sender.node && !pod),
    "reply",
    {
      mechanism: "conntrack",
      rule: null,
      summary: `The reply reaches ${labelOf(home.place)} from ${withPort(source, sourcePort)}, without being translated back.`,
      cure: [
        "It bypasses the node's conntrack. On a bridge, check that br_netfilter is loaded and bridge-nf-call-iptables is 1.",
      ],
    },
  );
  return firm(untracked ?? drop);
}

/** Undefined if the flow was delivered. */
export const lossOf = (journey: Journey): Inquiry<Loss | undefined> =>
  orElse(explain(journey), ({ reason, remedy }) =>
    unseen(`The flow failed, and its cause could not be read. ${reason}.`, remedy),
  );
