import ipaddr from "ipaddr.js";
import { type Packet, Visit } from "../../domain/facts/trace.ts";
import { TRACE_TABLE } from "./trace-rules.ts";

/** Where a packet leaves a device, nft does not know its protocol, and prints its headers as numbers. */
function rawPacket(text: string): Packet | undefined {
  const [ip, next = Buffer.alloc(8)] = ["nh", "th"].map((base) => {
    const [, bits, hex] = new RegExp(`@${base},0,(\\d+) 0x(\\w+)`).exec(text) ?? [];
    return hex === undefined ? undefined : Buffer.from(hex.padStart(Number(bits) / 4, "0"), "hex");
  });
  if (!ip || ip.length < 20 || next.length < 8) return undefined;
  const six = ip.readUInt8(0) >> 4 === 6;
  if (six && ip.length < 40) return undefined;
  const address = (at: number) => ipaddr.fromByteArray([...ip.subarray(at, at + (six ? 16 : 4))]).toString();
  const protocol = { 1: "icmp", 58: "icmp", 6: "tcp", 17: "udp" }[ip.readUInt8(six ? 6 : 9)] ?? "ipip";
  const echo = [8, 128].includes(next.readUInt8(0)) ? [next.readUInt16BE(4), 0] : [0, next.readUInt16BE(4)];
  const ports = protocol === "ipip" ? [] : [next.readUInt16BE(0), next.readUInt16BE(2)];
  const [sourcePort = 0, port = 0] = protocol === "icmp" ? echo : ports;
  return {
    source: address(six ? 8 : 12),
    destination: address(six ? 24 : 16),
    protocol,
    sourcePort,
    port,
    length: six ? ip.readUInt16BE(4) + 40 : ip.readUInt16BE(2),
    ttl: ip.readUInt8(six ? 7 : 8),
  };
}

function packetOf(text: string): Packet | undefined {
  const field = (name: string) => new RegExp(`(?:^| )${name} "?([^\\s"]+)`).exec(text)?.[1];
  const devices = { iif: field("iif"), oif: field("oif"), mac: field("ether daddr") };
  const [source, destination] = [field("ip6? saddr"), field("ip6? daddr")];
  if (!source || !destination) {
    const raw = rawPacket(text);
    return raw && { ...raw, ...devices };
  }
  if (!field("ip6? length") || !field("(?:ip ttl|ip6 hoplimit)")) return undefined;
  // Some versions of nft print an ICMPv6 echo's identifier and sequence as one number, under another type's name.
  const echo = Number(field("icmp(?:v6)? id") ?? Number(field("icmpv6 parameter-problem") ?? 0) >>> 16);
  const isReply = field("icmp(?:v6)? type") === "echo-reply";
  return {
    source,
    destination,
    protocol: / (tcp|udp|icmp)(?:v6)? (?:sport|type) /.exec(text)?.[1] ?? "ipip",
    sourcePort: Number(field("(?:tcp|udp) sport") ?? (isReply ? 0 : echo)),
    port: Number(field("(?:tcp|udp) dport") ?? (isReply ? echo : 0)),
    length: Number(field("ip6? length")) + (source.includes(":") ? 40 : 0),
    ttl: Number(field("(?:ip ttl|ip6 hoplimit)")),
    ...devices,
    flags: field("tcp flags =="),
  };
}

const EVENT = /^trace id (\w+) (\w+) (\S+) (\S+) (.*?)\s*$/;
const RULE = /^(?:rule (.*?)(?: # handle (\d+))?|unknown rule handle (\d+)) \(verdict (.*)\)/;

/** The kernel's id comes from a buffer's address and the flow's hash, so the next packet may get the same one. */
function numbered(visits: Visit[]): Visit[] {
  const latest = new Map<string, { id: string; point?: Visit["checkpoint"] }>();
  return visits.map((visit, index) => {
    const { checkpoint } = visit;
    const earlier = latest.get(visit.id);
    const { hook, at } = earlier?.point ?? {};
    // IPVS takes a packet out of the middle of a hook, and sends it anew.
    const isResent = (hook === "input" || hook === "output") && at !== "end";
    const starts = {
      ingress: true,
      prerouting: hook !== "ingress" && hook !== "prerouting",
      output: !isResent,
    };
    const isNew =
      checkpoint?.at === "start" &&
      Object.entries(starts).some(([name, does]) => does && name === checkpoint.hook);
    const id = earlier && !isNew ? earlier.id : `${index}`;
    latest.set(visit.id, { id, point: checkpoint ?? earlier?.point });
    return { ...visit, id };
  });
}

/** Reads `nft -a monitor trace`. The events of different packets may be mixed, and those of one are in order. */
export function parseNftTrace(lines: string[], traceId: string): Visit[] {
  const visits: Visit[] = [];
  const open = new Map<string, Visit>();
  for (const line of lines) {
    const [, id = "", family = "", table = "", chain = "", event = ""] = EVENT.exec(line) ?? [];
    const own = table.startsWith(TRACE_TABLE + traceId);
    if (!id || (!own && table.startsWith(TRACE_TABLE))) continue;
    if (event.startsWith("packet: ")) {
      const packet = packetOf(event);
      if (!packet) open.delete(id);
      else {
        const visit = { id, family, table, packet, steps: [] };
        open.set(id, visit);
        visits.push(visit);
      }
      continue;
    }
    const visit = open.get(id);
    if (!visit) continue;
    const mark = /^(?:policy|verdict) .*mark (0x\w+)/.exec(event)?.[1];
    if (mark) visit.mark = Number(mark);
    const policy = /^policy (\w+)/.exec(event)?.[1];
    const [, rule, handle, unknown, verdict] = RULE.exec(event) ?? [];
    if (own) {
      const [, direction, port] = /"carries (\w+) (\d+)"/.exec(event) ?? [];
      if (direction) visit.carries = Visit.shape.carries.parse({ direction, port: Number(port) });
      const [hook, at] = chain.split("_");
      if (at) visit.checkpoint = Visit.shape.checkpoint.parse({ hook, at });
    } else if (policy) visit.steps.push({ chain, verdict: policy });
    else if (verdict) {
      const known = Number(handle ?? unknown) || undefined;
      visit.steps.push({ chain, rule: rule ?? `handle ${unknown}`, handle: known, verdict });
    }
  }
  return numbered(visits);
}
