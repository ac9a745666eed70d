import type { Packet, Sent, Visit } from "../../../../shared/domain/facts/trace.ts";
import type { Direction } from "../../../../shared/domain/trace.ts";
import { type Flow, holds, type Place } from "./model.ts";

/** `outer` marks the tunnel's packet, which has the flow's inside it. */
export type Passage = Visit & { outer: boolean };

export interface Stop {
  place: Place;
  passages: Passage[];
}

/** One direction of one flow, in the order of the path. */
export interface Leg {
  direction: Direction;
  stops: Stop[];
}

export interface Journey {
  flow: Flow;
  places: Place[];
  sent: Sent;
  /** How many flows were sent together. A counter that rose by less cannot explain the loss of all. */
  lostTogether: number;
  /** Of a padded request, which has no socket to wait for its answer. */
  size?: number;
  request: Leg;
  reply: Leg;
  /** The ports that source NAT gave it. */
  translated: number[];
}

const keyOf = ({ protocol, source, sourcePort, destination, port }: Packet) =>
  `${protocol} ${source} ${sourcePort} ${destination} ${port}`;

const reversed = (packet: Packet): Packet => ({
  ...packet,
  ...{ source: packet.destination, sourcePort: packet.port },
  ...{ destination: packet.source, port: packet.sourcePort },
});

export const isAt = ({ checkpoint }: Visit, hook: string, at?: string): boolean =>
  checkpoint?.hook === hook && (at === undefined || checkpoint.at === at);

export const innerOf = (leg: Leg): Passage[] =>
  leg.stops.flatMap(({ passages }) => passages.filter(({ outer }) => !outer));

/** The place whose own sockets were handed the packet. */
export function arrivalOf({ stops }: Leg): { place: Place; packet: Packet } | undefined {
  const stop = stops.at(-1);
  const last = stop?.passages.findLast((one) => !one.outer && isAt(one, "input", "end"));
  return stop && last && { place: stop.place, packet: last.packet };
}

/** Translation changes a packet's addresses and keeps its id, and a new device does the opposite. So each leads on. */
function related(visits: Visit[], seeds: Packet[], except: Set<string>): Set<string> {
  const [keys, ids] = [new Set(seeds.map(keyOf)), new Set<string>()];
  for (let size = -1; size !== keys.size + ids.size; ) {
    size = keys.size + ids.size;
    for (const { id, packet } of visits) {
      const key = keyOf(packet);
      if (keys.has(key)) ids.add(id);
      else if (ids.has(id) && !except.has(key)) keys.add(key);
    }
  }
  return keys;
}

/** Leaves out what a retransmission repeats. */
function once(passages: Passage[]): Passage[] {
  const seen = new Set<string>();
  let hook = "";
  return passages.filter(({ family, table, checkpoint, packet, steps, outer }) => {
    hook = checkpoint ? `${family} ${checkpoint.hook} ${checkpoint.at}` : hook;
    const way = [hook, family, table, steps[0]?.chain, steps.at(-1)?.verdict, packet.iif, packet.oif];
    // The kernel gives a retransmission another source port in the tunnel.
    const key = [...way, keyOf(outer ? { ...packet, sourcePort: 0 } : packet)].join(" ");
    return !seen.has(key) && seen.add(key);
  });
}

function legOf(direction: Direction, order: Place[], belongs: (visit: Visit) => Passage | []): Leg {
  const stops = order.map((place) => ({ place, passages: once(place.seen.visits.flatMap(belongs)) }));
  const [first, ...others] = stops.filter(({ passages }) => passages.length > 0);
  if (!first) return { direction, stops: [] };
  // A pod that reaches itself through a Service is both the first stop and the last.
  const back =
    first.place.pod && others.length > 0 ? first.passages.findIndex((one) => isAt(one, "ingress")) : -1;
  const returned = back > 0 ? first.passages.splice(back) : [];
  const isHome = returned.some(
    (one) => isAt(one, "prerouting") && holds(first.place, one.packet.destination),
  );
  return { direction, stops: [first, ...others, ...(isHome ? [{ ...first, passages: returned }] : [])] };
}

/** Picks one flow out of all that was seen. The first of `places` sent it. */
export function journeyOf(flow: Flow, places: Place[], sent: Sent): Omit<Journey, "lostTogether"> {
  const everything = places.flatMap(({ seen }) => seen.visits);
  const tunnelled = new Set(everything.filter(({ carries }) => carries).map(({ packet }) => keyOf(packet)));
  const bare = everything.filter(({ packet }) => !tunnelled.has(keyOf(packet)));
  // The sender's own programs may use the same port towards somewhere else.
  const { protocol, address, port } = flow;
  const seed = places[0]?.seen.visits.find(
    (one) =>
      isAt(one, "output", "start") &&
      keyOf(one.packet) ===
        keyOf({ ...one.packet, protocol, sourcePort: sent.port, destination: address, port }),
  );
  const asked = related(bare, seed ? [seed.packet] : [], new Set());
  const requests = bare.filter(({ packet }) => asked.has(keyOf(packet))).map(({ packet }) => packet);
  const answered = related(bare, requests.map(reversed), asked);
  const ports = [...new Set(requests.map(({ sourcePort }) => sourcePort))];

  const belongs = (direction: Direction, keys: Set<string>) => {
    const carriers = everything.filter(
      ({ carries }) => carries?.direction === direction && ports.includes(carries.port),
    );
    const ids = new Set(carriers.map(({ id }) => id));
    const own = new Set(bare.filter(({ packet }) => keys.has(keyOf(packet))).map(({ id }) => id));
    return (visit: Visit): Passage | [] => {
      if (keys.has(keyOf(visit.packet))) return { ...visit, outer: false };
      const isOuter = ids.has(visit.id) && (tunnelled.has(keyOf(visit.packet)) || !own.has(visit.id));
      return isOuter ? { ...visit, outer: true } : [];
    };
  };

  const goals = new Set(requests.map(({ destination }) => destination));
  const goal = places.findLast((place) => [...goals].some((address) => holds(place, address)));
  const nodeOf = (node: string | undefined) => places.filter((place) => place.node === node && !place.pod);
  const way = [flow.from.node, flow.service?.entry, goal?.node].flatMap(nodeOf);
  const path = [...new Set([...places.slice(0, 1), ...way, ...(goal ? [goal] : [])])];
  const request = legOf("request", path, belongs("request", asked));
  const back = [...new Set(request.stops.map(({ place }) => place).reverse())];
  const reply = legOf("reply", back, belongs("reply", answered));
  return {
    flow,
    places,
    sent,
    request,
    reply,
    translated: ports.filter((one) => one !== sent.port).slice(0, 4),
  };
}

/** Where a packet for `address` should go next. Undefined if that place is outside the cluster, or was not watched. */
export function nextPlace({ places }: Journey, here: Place, address: string): Place | undefined {
  const nodeOf = (node: string | undefined) => places.find((place) => place.node === node && !place.pod);
  if (here.pod) return nodeOf(here.node);
  const holder = places.find((place) => place !== here && holds(place, address));
  return holder?.node === here.node ? holder : nodeOf(holder?.node);
}
