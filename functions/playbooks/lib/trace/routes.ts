import { code } from "../../../../shared/domain/advice.ts";
import {
  DeviceName,
  type Packet,
  type Routing,
  routing,
  type Visit,
} from "../../../../shared/domain/facts/trace.ts";
import { type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { isIpv6, matchLength } from "../../../../shared/domain/ip.ts";
import type { Direction, Drop } from "../../../../shared/domain/trace.ts";
import { dropAt, labelOf, type Place, whereToRun } from "./model.ts";
import { after } from "./words.ts";

const matches = (address: string, prefix: string) => matchLength(address, prefix) !== undefined;

export type Routed = Pick<Visit, "mark"> & { packet: Pick<Packet, "destination"> & Partial<Packet> };

/** What the kernel makes of one packet in one place. */
export interface Way {
  place: Place;
  destination: string;
  state: Routing;
  /** The policy rule that decided, unless it is the one for the main table. */
  rule?: string;
  route?: string;
  /** Whether the packet has somewhere to go. */
  leads: boolean;
}

const TYPE = /^(unicast|local|broadcast|anycast|multicast|blackhole|unreachable|prohibit|throw) /;
const DEAD_END = /\b(blackhole|unreachable|prohibit)\b/;

const prefixOf = (route: string) => route.replace(TYPE, "").split(" ")[0] ?? "";

function selects(rule: string, { packet, mark = 0 }: Routed): boolean {
  const inRange = (range: string, port = -1) => {
    const [low = 0, high = low] = range.split("-").map(Number);
    return port >= low && port <= high;
  };
  const tests: Record<string, (value: string) => boolean> = {
    from: (range) => matches(packet.source ?? "0.0.0.0", range),
    to: (range) => matches(packet.destination, range),
    iif: (name) => name === (packet.iif ?? "lo"),
    oif: () => false,
    tos: () => false,
    uidrange: (range) => inRange(range, 0),
    ipproto: (name) => name.replace("ipv6-", "") === packet.protocol,
    sport: (range) => inRange(range, packet.sourcePort),
    dport: (range) => inRange(range, packet.port),
    fwmark(value) {
      const [wanted, mask = -1] = value.split("/").map(Number);
      return (mark & mask) >>> 0 === wanted;
    },
  };
  const met = Object.entries(tests).every(([key, test]) => {
    const value = after(rule, key);
    return value === undefined || test(value);
  });
  return met !== rule.includes(" not ");
}

/** `ip route get` does not say which rule or route refused a packet, so this follows the rules as the kernel does. */
function lookUp({ rules, routes }: Routing, routed: Routed): Pick<Way, "rule" | "route" | "leads"> {
  const length = (route: string) => matchLength(routed.packet.destination, prefixOf(route)) ?? -1;
  const metric = (route: string) => Number(after(route, "metric") ?? 0);
  let resumeAt = 0;
  for (const rule of rules) {
    if (Number.parseInt(rule, 10) < resumeAt || !selects(rule, routed)) continue;
    resumeAt = Number(after(rule, "goto") ?? 0);
    const table = after(rule, "lookup");
    if (!table && DEAD_END.test(rule)) return { rule, leads: false };
    const [route] = routes
      .filter((one) => (after(one, "table") ?? "main") === table && length(one) >= 0)
      .toSorted((a, b) => length(b) - length(a) || metric(a) - metric(b));
    if (!route || route.startsWith("throw ")) continue;
    if (length(route) <= Number(after(rule, "suppress_prefixlength") ?? -1)) continue;
    return {
      rule: table === "main" || table === "local" ? undefined : rule,
      route,
      leads: !DEAD_END.test(route),
    };
  }
  return { leads: false };
}

export function* wayOf(place: Place, routed: Routed): Inquiry<Way> {
  const { destination, source, protocol, sourcePort = 0, port = 0 } = routed.packet;
  const state = yield* need(
    routing({
      node: place.node,
      pid: place.stack.pid,
      destination,
      source,
      iif: DeviceName.safeParse(routed.packet.iif).data,
      mark: routed.mark,
      ports: protocol === "tcp" || protocol === "udp" ? { protocol, from: sourcePort, to: port } : undefined,
    }),
  );
  return { place, destination, state, ...lookUp(state, routed) };
}

export const ipFor = (address: string): string => (isIpv6(address) ? "ip -6" : "ip");

/** Blames the rule or route of this way. `does` ends the sentence. */
export function routeDrop(way: Way, direction: Direction, does: string, cniName?: string): Drop {
  const { place, rule, route, destination } = way;
  const [ip, where] = [ipFor(destination), whereToRun(place)];
  const isMissing = !rule && (!route || prefixOf(route) === "default") && !DEAD_END.test(route ?? "");
  // BIRD and Felix mark their routes, and give each block a blackhole that catches the addresses without a pod.
  const isCnis = /proto (bird|80)\b/.test(route ?? "") || (isMissing && !place.pod);
  const removal = rule
    ? `${ip} rule del priority ${Number.parseInt(rule, 10)}`
    : `${ip} route del ${route?.replace(/ (linkdown|pref \w+|error -?\d+)/g, "")}`;
  const restore = place.pod
    ? "Delete the pod, so that its network is set up again."
    : `Restore the route to ${destination} on ${place.node}. The CNI's agent writes the routes to pods when it restarts.`;
  const subject = rule
    ? "policy routing"
    : isMissing && route
      ? `the default route, for want of a route to ${destination},`
      : "a route";
  return dropAt(place, direction, {
    mechanism: "route",
    rule: [rule, route].filter(Boolean).join("; ") || `no route to ${destination}`,
    owner: isCnis ? cniName : undefined,
    summary:
      rule || route
        ? `On ${labelOf(place)}, ${subject} ${does}.`
        : `There is no route to ${destination} on ${labelOf(place)}.`,
    cure:
      isMissing || isCnis
        ? [restore]
        : [`Find out who added it, or it may come back. ${where}, this removes it:`, code(removal)],
  });
}

export const deadEnd = (way: Way, direction: Direction, cniName?: string): Drop | undefined =>
  way.leads
    ? undefined
    : routeDrop(way, direction, `discards the ${direction} for ${way.destination}`, cniName);

/** sysctl writes a dot in a device's name as a slash. */
const sysctlName = (path: string) => `net.${path.replace(/[./]/g, (sign) => (sign === "." ? "/" : "."))}`;

export function settingDrop(
  { place, state }: Way,
  direction: Direction,
  found: { mechanism: Drop["mechanism"]; path: string; to: number; summary: string },
): Drop {
  const name = sysctlName(found.path);
  return dropAt(place, direction, {
    mechanism: found.mechanism,
    rule: `${name} = ${state.sysctls[found.path]}`,
    summary: found.summary,
    cure: [
      `${whereToRun(place)}, change it, and any file in /etc/sysctl.d that sets it:`,
      code(`sysctl -w ${name}=${found.to}`),
    ],
  });
}

export function forwardingOff(way: Way, direction: Direction, iif: string): Drop | undefined {
  const { sysctls } = way.state;
  const own = `ipv4/conf/${iif}/forwarding`;
  const four = sysctls["ipv4/ip_forward"] === 0 && sysctls[own] === 0 ? "ipv4/ip_forward" : own;
  const path = isIpv6(way.destination) ? "ipv6/conf/all/forwarding" : four;
  if (sysctls[path] !== 0 || way.route?.startsWith("local ")) return undefined;
  const summary = `On ${labelOf(way.place)}, forwarding is off for packets from ${iif}, so the ${direction} goes no further.`;
  return settingDrop(way, direction, { mechanism: "forwarding", path, to: 1, summary });
}

export function reversePath(way: Way, direction: Direction, packet: Packet): Drop | undefined {
  const { state, place } = way;
  const { iif, source } = packet;
  const level = (path: string) => state.sysctls[path] ?? 0;
  const [all, own] = ["ipv4/conf/all/rp_filter", `ipv4/conf/${iif}/rp_filter`];
  const path = level(own) > level(all) || (level(own) === level(all) && level(own) === 0) ? own : all;
  if (isIpv6(source) || level(path) === 0 || !/cross-device|Invalid argument/.test(state.chosen))
    return undefined;
  const reverse = { source: packet.destination, destination: source };
  const back = lookUp({ ...state, routes: state.routesBack }, { packet: reverse });
  const why = back.route ? `the route back to it is "${back.route}"` : "there is no route back to it";
  const summary = `On ${labelOf(place)}, the reverse-path filter drops the ${direction} from ${source}: it came in by ${iif}, and ${why}.`;
  const drop = settingDrop(way, direction, {
    mechanism: "rp-filter",
    path,
    to: level(path) === 1 ? 2 : 0,
    summary,
  });
  const rule =
    path === all && level(own) === level(all)
      ? `${drop.rule}; ${sysctlName(own)} = ${level(own)}`
      : drop.rule;
  return {
    ...drop,
    rule,
    cure: [`If the route back to ${source} is wrong, mend that. Otherwise loosen the filter.`, ...drop.cure],
  };
}

/** `sides` are the policies' directions that apply where the packet was lost. */
export function ipsecBlock(
  { state, place }: Way,
  direction: Direction,
  packet: Routed["packet"],
  sides: RegExp,
): Drop | undefined {
  const fits = (policy: string) =>
    sides.test(after(policy, "dir") ?? "") &&
    matches(packet.source ?? "", after(policy, "src") ?? "all") &&
    matches(packet.destination, after(policy, "dst") ?? "all") &&
    [undefined, packet.protocol].includes(after(policy, "proto")?.replace("ipv6-", "")) &&
    [undefined, `${packet.sourcePort}`].includes(after(policy, "sport")) &&
    [undefined, `${packet.port}`].includes(after(policy, "dport"));
  const rule = state.ipsec.find(fits);
  if (!rule) return undefined;
  const summary = `On ${labelOf(place)}, an IPsec policy blocks the ${direction}.`;
  const cure = [
    `Find out who added it. ${whereToRun(place)}, this lists the policies:`,
    code("ip xfrm policy list"),
  ];
  return dropAt(place, direction, { mechanism: "other", rule, summary, cure });
}
