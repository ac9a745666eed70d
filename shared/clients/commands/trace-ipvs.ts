import ipaddr from "ipaddr.js";
import type { Routing } from "../../domain/facts/trace.ts";

const ENTRY = /^\s*(\w+|->) +(?:([\dA-F]{8})|\[([\da-f:]+)\]):([\dA-F]{4}) /;

/**
 * Reads /proc/net/ip_vs. It has a line for each virtual server, in hexadecimal, and under it one for each real server.
 * Gives nothing if the file was missing or cut short, since then no server can be called absent.
 */
export function parseIpvs(lines: string[], mostLines: number): Routing["ipvs"] {
  if (lines.length === 0 || lines.length >= mostLines) return undefined;
  const table: NonNullable<Routing["ipvs"]> = [];
  let servers: (typeof table)[number]["servers"] = [];
  for (const line of lines) {
    const [, kind, four, six = "", hexPort = ""] = ENTRY.exec(line) ?? [];
    if (kind !== "->") servers = [];
    if (!kind) continue;
    const end = { address: ipaddr.parse(four ? `0x${four}` : six).toString(), port: Number(`0x${hexPort}`) };
    if (kind === "->") servers.push(end);
    else table.push({ protocol: kind.toLowerCase(), ...end, servers });
  }
  return table;
}
