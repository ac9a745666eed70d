import type { Packet } from "../../../../shared/domain/facts/trace.ts";
import { withPort } from "../../../../shared/domain/ip.ts";
import type { Hop } from "../../../../shared/domain/trace.ts";
import { isAt, type Leg, type Stop } from "./journey.ts";
import { nameOf } from "./model.ts";

const from = ({ source, sourcePort, protocol }: Packet) =>
  withPort(source, protocol === "icmp" ? 0 : sourcePort);
const to = ({ destination, port, protocol }: Packet) => withPort(destination, protocol === "icmp" ? 0 : port);

function describe({ passages }: Stop): string {
  const inner = passages.filter(({ outer }) => !outer);
  const [first, last] = [inner[0]?.packet, inner.at(-1)?.packet];
  const [start, end] = [passages[0], passages.at(-1)];
  const parts: string[] = [];
  if (start?.packet.iif) parts.push(`in by ${start.packet.iif}`);
  else if (first) parts.push(`sent from ${from(first)} to ${to(first)}`);
  if (start?.outer && first) parts.push(`out of the tunnel ${first.iif}`);
  if (first && last && to(first) !== to(last)) parts.push(`destination changed to ${to(last)}`);
  if (first && last && first.source !== last.source) parts.push(`source changed to ${from(last)}`);
  if (end?.outer && last) parts.push(`into the tunnel ${last.oif} to ${to(end.packet)}`);
  if (end && isAt(end, "egress", "end")) parts.push(`out by ${end.packet.oif}`);
  if (inner.some((one) => isAt(one, "input", "end"))) parts.push("arrived");
  return parts.join(", ");
}

export const hopsOf = ({ direction, stops }: Leg): Hop[] =>
  stops.map((stop) => ({
    node: stop.place.node,
    ...(stop.place.pod && { pod: nameOf(stop.place.pod) }),
    direction,
    summary: describe(stop),
  }));
