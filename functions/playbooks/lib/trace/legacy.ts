import type { Sighting, Visit } from "../../../../shared/domain/facts/trace.ts";
import { isIpv6, isWithin } from "../../../../shared/domain/ip.ts";
import type { Culprit } from "./owners.ts";

// The kernel does not trace iptables-legacy. A rule of it is named only if the packet vanished in its hook, its
// counter rose, the chains lead to it, and nothing in it speaks against this packet.

const TABLES = ["raw", "mangle", "nat", "filter", "security"];
type Table = Sighting["legacy"][number];

const inPorts = (list: string, port: number) =>
  list.split(",").some((range) => {
    const [low, high = low] = range.split(":").map(Number);
    return port >= (low ?? 0) && port <= (high ?? 0);
  });

const isDevice = (pattern: string, name = "") =>
  pattern.endsWith("+") ? name.startsWith(pattern.slice(0, -1)) : name === pattern;

/** Undefined for an option that cannot be judged from the packet. */
function meets(option: string, value: string, { packet }: Visit, isReply: boolean) {
  switch (option) {
    case "-s":
      return isWithin(packet.source, value);
    case "-d":
      return isWithin(packet.destination, value);
    case "-p":
      return value.replace(/^ipv6-icmp$/, "icmp").replace(/^(4|ipencap)$/, "ipip") === packet.protocol;
    case "-i":
      return packet.iif === undefined ? undefined : isDevice(value, packet.iif);
    case "-o":
      return packet.oif === undefined ? undefined : isDevice(value, packet.oif);
    case "--sport":
    case "--sports":
      return inPorts(value, packet.sourcePort);
    case "--dport":
    case "--dports":
      return inPorts(value, packet.port);
    case "--length":
      return inPorts(value, packet.length);
    case "--state":
    case "--ctstate":
      return value.split(",").includes(isReply ? "ESTABLISHED" : "NEW") || undefined;
    case "-m":
    case "--comment":
      return true;
    default:
      return undefined;
  }
}

function judge(text: string, visit: Visit, isReply: boolean) {
  const words = text.match(/"(?:\\.|[^"\\])*"|\S+/g) ?? [];
  const jump = words.findIndex((word) => word === "-j" || word === "-g");
  const answers = words.slice(0, Math.max(jump, 0)).flatMap((word, at) => {
    if (at < 2 || !word.startsWith("-")) return [];
    const met = meets(word, words[at + 1] ?? "", visit, isReply);
    return [met === undefined ? met : met !== (words[at - 1] === "!")];
  });
  const fit = answers.includes(false) ? "no" : answers.includes(undefined) ? "maybe" : "yes";
  return {
    chain: words[1],
    target: jump < 0 ? "" : (words[jump + 1] ?? ""),
    isGoto: words[jump] === "-g",
    fit,
  };
}

interface Found {
  text: string;
  chains: string[];
  counted: number;
  sure: boolean;
}

export interface LegacySearch {
  hook: string;
  targets: RegExp;
  /** The packet as each table sees it. */
  visitFor(table: string): Visit | undefined;
  isReply: boolean;
  /** A rule that only may match must have counted at least this many. */
  packets: number;
}

function walk(table: Table, visit: Visit, { hook, targets, isReply, packets }: LegacySearch): Found[] {
  const rules = (table.rules ?? []).map((rule) => ({ ...rule, ...judge(rule.text, visit, isReply) }));
  const found: Found[] = [];
  /** Whether the packet surely ends in this chain. */
  function follow(chains: string[], sure: boolean): boolean {
    for (const { chain, text, target, fit, isGoto, packets: counted } of rules) {
      if (chain !== chains[0] || fit === "no" || (fit === "maybe" && counted < packets)) continue;
      const isSure = fit === "yes";
      if (targets.test(target)) found.push({ text, chains, counted, sure: sure && isSure });
      const ends =
        targets.test(target) ||
        /^(ACCEPT|DROP|REJECT|[DS]NAT|MASQUERADE|REDIRECT)$/.test(target) ||
        (!chains.includes(target) && follow([target, ...chains], sure && isSure));
      if (isSure && (ends || isGoto || target === "RETURN")) return ends;
    }
    return false;
  }
  const chain = hook.toUpperCase();
  const policy = table.policies[chain] ?? "";
  if (!follow([chain], true) && table.rules && targets.test(policy))
    found.push({
      text: `-P ${chain} ${policy}`,
      chains: [chain],
      counted: Number.MAX_SAFE_INTEGER,
      sure: found.length === 0,
    });
  return found;
}

export function legacyCulprit(
  seen: Sighting,
  search: LegacySearch,
): (Culprit & { sure: boolean }) | undefined {
  const candidates = TABLES.flatMap((name) => {
    const [table, visit] = [seen.legacy.find((one) => one.table === name), search.visitFor(name)];
    if (!table || !visit) return [];
    const tool = `${isIpv6(visit.packet.source) ? "ip6" : "ip"}tables-legacy -t ${name}`;
    return walk(table, visit, search).map(({ text, chains, sure, counted }) => ({
      counted,
      text: `${tool} ${text}`,
      table: name,
      chains,
      neighbours: table.chains,
      isPolicy: text.startsWith("-P"),
      removal: `${tool} ${text.replace(/^-A/, "-D").replace(/^(-P \S+) DROP$/, "$1 ACCEPT")}`,
      insertion: text.startsWith("-P") ? `${tool} -I ${chains[0]}` : undefined,
      sure,
    }));
  });
  const [only, ...others] = candidates;
  // The packet ended in this hook, and nothing else there has dropped any.
  if (only && others.length === 0 && !only.text.includes("NFQUEUE")) return { ...only, sure: true };
  // Of rules that only may match, other traffic moves a counter further than this flow does.
  return candidates.find(({ sure }) => sure) ?? candidates.toSorted((a, b) => a.counted - b.counted)[0];
}
