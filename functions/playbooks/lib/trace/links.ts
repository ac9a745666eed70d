import { code } from "../../../../shared/domain/advice.ts";
import type { Device } from "../../../../shared/domain/facts/trace.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import type { Direction, Drop } from "../../../../shared/domain/trace.ts";
import { isAt, type Journey, type Leg, nextPlace, type Passage, type Stop } from "./journey.ts";
import { deviceOf, dropAt, holds, isTunnel, labelOf, type Place, peerOf, whereToRun } from "./model.ts";
import { ipFor, routeDrop, type Way, wayOf } from "./routes.ts";
import { after } from "./words.ts";

/** One routing decision. A node makes two for a packet that enters a tunnel. */
export interface Turn {
  way: Way;
  passage: Passage;
  device?: Device;
  nextHop: string;
  /** The neighbour entry of the next hop. */
  entry?: string;
}

export function* turnsAt({ place, passages }: Stop): Inquiry<Turn[]> {
  const turns: Turn[] = [];
  for (const outer of [false, true]) {
    const own = passages.filter((one) => one.outer === outer && one.family === "inet");
    const passage = own.findLast((one) => isAt(one, "postrouting", "start"));
    // It was routed before it was masqueraded, and with the mark that it had then.
    const routed = own.findLast((one) => isAt(one, "forward", "start") || isAt(one, "output", "end"));
    if (!passage || !routed) continue;
    const way = yield* wayOf(place, routed);
    const { oif, destination } = passage.packet;
    const nextHop = after(way.route?.replace("via inet6", "via"), "via") ?? destination;
    const entry = way.state.neighbours.find((line) => line.startsWith(`${nextHop} dev ${oif} `));
    turns.push({ way, passage, device: deviceOf(place, oif), nextHop, entry });
  }
  return turns;
}

/** Whether a route hands its packets straight to `to`. */
function leadsTo(from: Place, to: Place, route: string, destination: string): boolean {
  const [via, device] = [after(route, "via"), after(route, "dev")];
  if (to.pod) {
    const peer = peerOf(from, to);
    return (!via || holds(to, via)) && (!peer || device === peer.ifname || device === peer.master);
  }
  if (via) return holds(to, via);
  const own = deviceOf(from, device);
  const isAttached = route.includes("proto kernel") && holds(to, destination);
  return own?.linkinfo?.info_kind !== "dummy" && (isAttached || (isTunnel(own) && !holds(to, destination)));
}

/** A gateway may well know the way. So a route is wrong only if a direct one exists beneath it, or in the other direction. */
export function* wrongRoute(
  journey: Journey,
  leg: Leg,
  turn: Turn,
  next: Place | undefined,
): Inquiry<Drop | undefined> {
  const { way, device, passage, nextHop, entry } = turn;
  const { place, route, destination, state } = way;
  if (!route) return undefined;
  const via = nextHop === destination ? "" : ` to ${nextHop}`;
  const does = `sends the ${leg.direction} for ${destination} out of ${device?.ifname}${via}, which does not lead there`;
  const drop = routeDrop(way, leg.direction, does, journey.flow.cni?.name);
  if (device?.linkinfo?.info_kind === "dummy" || device?.ifname === "lo") return drop;
  const others = state.routes.filter(
    (other) => other !== route && !/^(local|broadcast|anycast) /.test(other),
  );
  const isAlternative = (other: string) =>
    after(other, "via") !== after(route, "via") || after(other, "dev") !== device?.ifname;
  if (place.pod || !next) {
    const isPeer = !next || device?.link_index === peerOf(next, place)?.ifindex;
    const isStray =
      (way.rule !== undefined || !route.startsWith("default")) && !route.includes("proto kernel");
    const isDead = !isPeer || (via !== "" && !entry?.includes("lladdr"));
    return isStray && isDead && others.some(isAlternative) ? drop : undefined;
  }
  if (leadsTo(place, next, route, destination)) return undefined;
  if (next.pod || isTunnel(device) || others.some((other) => leadsTo(place, next, other, destination)))
    return drop;
  const source = leg.stops[0]?.passages[0]?.packet.source;
  if (passage.outer || !source || holds(next, destination)) return undefined;
  const sender = journey.places.find((one) => one.node === place.node && one.pod && holds(one, source));
  const back = sender && (yield* wayOf(next, { packet: { destination: source } })).route;
  const hasTunnel = !sender && place.stack.devices.some((one) => one.linkinfo?.info_kind === "vxlan");
  return hasTunnel || (back && leadsTo(next, place, back, source)) ? drop : undefined;
}

function neighbourDrop(
  { way, nextHop, device, entry }: Turn,
  direction: Direction,
  problem: string,
  advice: string,
): Drop {
  const { place } = way;
  const removal = code(`${ipFor(nextHop)} neigh del ${nextHop} dev ${device?.ifname}`);
  const agent = isTunnel(device)
    ? ["Then restart the CNI's agent on that node, which writes the tunnel's entries."]
    : [];
  return dropAt(place, direction, {
    mechanism: "neighbour",
    rule: entry ?? `no neighbour entry for ${nextHop} dev ${device?.ifname}`,
    summary: `On ${labelOf(place)}, ${problem}.`,
    cure: advice ? [advice] : [`${whereToRun(place)}, delete the entry:`, removal, ...agent],
  });
}

/** Azure answers every ARP request with this. */
const CLOUD_MAC = "12:34:56:78:9a:bc";

export function wrongNeighbour(turn: Turn, direction: Direction, next: Place | undefined): Drop | undefined {
  const { entry, nextHop, way, device } = turn;
  const mac = after(entry, "lladdr");
  if (!next || !mac || mac === CLOUD_MAC || !/^(\w\w:){5}\w\w$/.test(mac)) return undefined;
  const isDirect = holds(next, nextHop) || (way.place.pod !== undefined && nextHop !== way.destination);
  if (!isDirect || next.stack.devices.some(({ address }) => address === mac)) return undefined;
  const problem = `the neighbour entry for ${nextHop} on ${device?.ifname} has the MAC address ${mac}, which ${labelOf(next)} does not have`;
  return neighbourDrop(turn, direction, problem, "");
}

/** A frame that arrives for another MAC address is its sender's mistake, whatever then becomes of it. */
export function* strayFrame(journey: Journey, { stops, direction }: Leg): Inquiry<Drop | undefined> {
  const stop = stops.at(-1);
  const isStray = ({ packet: { mac, iif }, checkpoint }: Passage) =>
    checkpoint?.hook === "ingress" &&
    mac &&
    iif &&
    !stop?.place.stack.devices.some(({ address }) => address === mac);
  if (!stop?.passages.some(isStray)) return undefined;
  for (const sender of stops.slice(-3, -1))
    for (const turn of yield* turnsAt(sender)) {
      const { place } = sender;
      const isGateway = place.pod && turn.nextHop !== turn.way.destination;
      const holder = journey.places.find((one) => one !== place && holds(one, turn.nextHop));
      const next = isGateway ? nextPlace(journey, place, turn.nextHop) : holder;
      // A node answers for the pods to which it routes.
      const isProxied =
        place.pod &&
        !isGateway &&
        stops[1]?.place.stack.devices.some(({ address }) => address === after(turn.entry, "lladdr"));
      const drop = isProxied ? undefined : wrongNeighbour(turn, direction, next);
      if (drop) return drop;
    }
  return undefined;
}

export function unresolvedNeighbour(turn: Turn, direction: Direction): Drop | undefined {
  const { entry, nextHop, device } = turn;
  if (entry?.includes("lladdr") || !device || (device.flags.includes("NOARP") && !entry)) return undefined;
  const advice = isTunnel(device)
    ? "Restart the CNI's agent on that node, which writes the tunnel's entries."
    : `Check that ${nextHop} is up on that network, and that nothing filters ARP or neighbour discovery.`;
  return neighbourDrop(
    turn,
    direction,
    `the next hop ${nextHop} does not answer on ${device.ifname}, so the ${direction} cannot leave`,
    advice,
  );
}

/** The entry of a VXLAN device that says which node is behind a MAC address. */
export function fdbEntry({ way, device, entry }: Turn): string | undefined {
  const own = way.state.fdb.filter((line) => after(line, "dev") === device?.ifname);
  const forMac = (mac: string | undefined) => own.find((line) => line.startsWith(`${mac} `));
  return forMac(after(entry, "lladdr")) ?? forMac("00:00:00:00:00:00");
}

export function wrongFdb(turn: Turn, direction: Direction, next: Place, cniName?: string): Drop | undefined {
  const { way, device, entry } = turn;
  if (device?.linkinfo?.info_kind !== "vxlan" || next.pod) return undefined;
  const found = fdbEntry(turn);
  const remote = after(found, "dst");
  const isOwn = (key: string, own: unknown) => [undefined, `${own}`].includes(after(found, key));
  const { id, port } = device.linkinfo.info_data ?? {};
  if (remote && holds(next, remote) && isOwn("vni", id) && isOwn("port", port)) return undefined;
  return dropAt(way.place, direction, {
    mechanism: "neighbour",
    rule: found ?? `no FDB entry for ${after(entry, "lladdr")} dev ${device.ifname}`,
    owner: cniName,
    summary: `On ${labelOf(way.place)}, the forwarding database of ${device.ifname} has ${found ? "a wrong" : "no"} entry for ${labelOf(next)}.`,
    cure: ["Restart the CNI's agent on that node, which writes the tunnel's entries."],
  });
}

export function deviceDown(place: Place, direction: Direction, device: Device | undefined): Drop | undefined {
  if (!device || (device.flags.includes("UP") && !device.flags.includes("NO-CARRIER"))) return undefined;
  const { ifname, flags } = device;
  const isOff = !flags.includes("UP");
  return dropAt(place, direction, {
    mechanism: "other",
    rule: `${ifname}: <${flags.join(",")}>`,
    summary: `On ${labelOf(place)}, the device ${ifname} ${isOff ? "is down" : "has no carrier"}.`,
    cure: isOff
      ? [`${whereToRun(place)}, bring it up:`, code(`ip link set ${ifname} up`)]
      : ["Check its cable, or its other end."],
  });
}

export function tooLarge(
  place: Place,
  direction: Direction,
  length: number,
  device?: Device,
  route?: string,
): Drop | undefined {
  const ofRoute = Number(after(route?.replace("mtu lock", "mtu"), "mtu") ?? Number.NaN);
  const byRoute = length > ofRoute;
  if (!byRoute && !(device && length > device.mtu)) return undefined;
  const limit = byRoute ? `its route allows ${ofRoute}` : `${device?.ifname} has an MTU of ${device?.mtu}`;
  return dropAt(place, direction, {
    mechanism: "mtu",
    rule: byRoute ? (route ?? null) : `${device?.ifname}: mtu ${device?.mtu}`,
    summary: `On ${labelOf(place)}, the ${direction} has ${length} bytes, and ${limit}.`,
    cure: ["Raise that MTU to match the rest of the path, or lower the pods' MTU in the CNI's settings."],
  });
}

/** Counters are shared with other traffic, so this is asked only about the device at which the packet vanished. */
export function queueDrop(
  { lostTogether }: Journey,
  place: Place,
  direction: Direction,
  side: "ingress" | "egress",
  device: string | undefined,
): Drop | undefined {
  const rose = place.seen.queues.filter(
    (one) => one.device === device && [side, "both"].includes(one.side) && one.packets >= lostTogether,
  );
  // A child qdisc comes after its parent, which counts the same drops.
  const queue = rose.find(({ kind }) => kind === "filter") ?? rose.at(-1);
  if (!queue) return undefined;
  const program = place.seen.queues.find(
    (one) => one.device === device && one.kind === "filter" && one.side === side,
  );
  const named =
    queue.side === "both" || side === "ingress"
      ? queue.kind === "filter"
        ? queue
        : (program ?? queue)
      : queue;
  const hook = /clsact|ingress/.exec(queue.text)?.[0] ?? "root";
  const isFilter = named.kind === "filter";
  const removal = isFilter
    ? `tc filter del dev ${device} ${side} pref ${after(named.text, "pref")}`
    : `tc qdisc del dev ${device} ${hook}`;
  return dropAt(place, direction, {
    mechanism: "tc",
    rule: isFilter ? `dev ${device} ${side}: ${named.text}` : named.text,
    summary: `On ${labelOf(place)}, a tc ${named.kind} on ${device} ${named.text.includes("Redirect") ? "redirects" : "drops"} the ${direction} as it ${side === "egress" ? "leaves" : "comes in"}.`,
    cure: [
      `Find out who added it, or it may come back. ${whereToRun(place)}, this removes it:`,
      code(removal),
    ],
  });
}

/** A filter has handed the packet to another device, at which it was seen. */
export function redirected(
  journey: Journey,
  { place, passages }: Stop,
  direction: Direction,
): Drop | undefined {
  const devices = passages
    .flatMap(({ packet }) => [packet.iif, packet.oif, deviceOf(place, packet.iif)?.link])
    // The bandwidth plugin shapes a pod's traffic on an ifb device, which hands it back.
    .filter((name) => deviceOf(place, name)?.linkinfo?.info_kind !== "ifb");
  const filter = place.seen.queues.find(
    ({ text, packets }) =>
      packets > 0 && devices.some((name) => text.includes(`Redirect to device ${name})`)),
  );
  return (
    filter &&
    queueDrop(journey, place, direction, filter.side === "ingress" ? "ingress" : "egress", filter.device)
  );
}
