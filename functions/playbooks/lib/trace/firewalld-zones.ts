import type { Packet, Visit } from "../../../../shared/domain/facts/trace.ts";
import { asAddress, isIpv6, isWithin } from "../../../../shared/domain/ip.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";

type Step = Visit["steps"][number];

// Zones are chosen in _ZONES before firewalld 2, then in _POLICIES, and from 2.5 in _dispatch.
const DISPATCH =
  /^(filter_)?((INPUT|FORWARD)(_IN)?_(ZONES(_SOURCE)?|POLICIES|dispatch)|FWD_.+_dispatch_stage2)$/;
const TO_ZONE = /^(?:goto|jump) (?:filter_)?(?:IN|FWDI?)_(?!policy_)(.+?)(?:_to_.+|_dispatch_stage2)?$/;
const conditionOf = (rule = "") => rule.replace(/ ?\b(goto|jump|reject|drop)( \S+| with .*)?$/, "");

/** The zone that these rules led to. It is `deliberate` if someone chose it for an address, or to admit nothing. */
export function zoneOf(steps: readonly Step[]) {
  const choices = steps.flatMap(({ chain, rule, verdict }) => {
    const name = DISPATCH.test(chain) && TO_ZONE.exec(verdict)?.[1];
    if (!name) return [];
    const condition = conditionOf(rule);
    return { name, condition, deliberate: /^(drop|block)$/.test(name) || /\b[sd]addr\b/.test(condition) };
  });
  return choices.find(({ deliberate }) => deliberate) ?? choices.at(-1);
}

/** Set if the last of these steps stops a packet only because its zone has admitted nothing like it. */
export function closedZone(steps: readonly Step[], hook: string): Drop["closedZone"] {
  const [zone, last] = [zoneOf(steps), steps.at(-1)];
  if (!zone || zone.deliberate || !last?.rule || (hook !== "input" && hook !== "forward")) return undefined;
  // Before firewalld 1.0, a zone's verdict stands in the hook's own chain.
  const own = /^filter_(?:IN|FWDI?)_(.+?)(?:_to_.+)?$/.exec(last.chain)?.[1] === zone.name;
  const isEnd = /^filter_(INPUT|FORWARD)_POLICIES$/.test(last.chain)
    ? conditionOf(last.rule) === zone.condition
    : (own || /^filter_(INPUT|FORWARD)$/.test(last.chain)) && conditionOf(last.rule) === "";
  return isEnd && /\b(reject|drop)\b/.test(last.rule) ? { name: zone.name, hook } : undefined;
}

const MATCH = /(ct state|ct status|[io]ifname|ip6? [sd]addr|meta l4proto|meta nfproto) (\{[^}]*\}|[^\s!]+)/g;

/** For the first packet of a flow between pods. Undefined if it cannot be told. */
function fits(key: string, value: string, packet: Packet): boolean | undefined {
  const six = isIpv6(packet.source);
  if (key === "ct state") return value === "new";
  if (key === "ct status") return value === "dnat" ? false : undefined;
  if (key === "meta l4proto") return value.replace("ipv6-", "") === packet.protocol;
  if (key === "meta nfproto") return (value === "ipv6") === six;
  if (key.endsWith("ifname")) {
    const device = key === "iifname" ? packet.iif : packet.oif;
    if (!device) return undefined;
    return value.endsWith("*") ? device.startsWith(value.slice(0, -1)) : device === value;
  }
  if (key.startsWith("ip6") !== six) return false;
  const address = key.endsWith("saddr") ? packet.source : packet.destination;
  return asAddress(value.split("/")[0] ?? "") ? isWithin(address, value) : undefined;
}

function meets(condition: string, packet: Packet): boolean | undefined {
  const answers = [...condition.matchAll(MATCH)].map(([, key = "", values = ""]) => {
    const each = (values.match(/[^\s{}",]+/g) ?? []).map((value) => fits(key, value, packet));
    return each.includes(true) || (each.includes(undefined) ? undefined : false);
  });
  if (answers.includes(false)) return false;
  return answers.includes(undefined) || condition.replace(MATCH, "").trim() ? undefined : true;
}

/** Empty for a chain with no rules, and undefined for one that is not listed in full. */
export function rulesOf(listing: readonly string[], chain: string): string[] | undefined {
  const start = listing.indexOf(`chain ${chain} {`);
  const end = listing.indexOf("}", start);
  return start < 0 || end < 0 ? undefined : listing.slice(start + 1, end);
}

const VERDICT = /^(.*?) ?\b(accept|drop|return|reject(?: with .*)?|(?:jump|goto) (\S+))$/;

/**
 * What firewalld's forward chains would do with a packet, going by their listing. It is `closed` only if every way
 * through them stops at the end of a zone, and `unknown` if some rule may accept it, or deny it on purpose.
 */
export function forwarding(listing: readonly string[], packet: Packet): "accepted" | "closed" | "unknown" {
  const steps: Step[] = [];
  const ends = new Set<"accepted" | "closed" | "unknown">();
  /** Whether the packet is sure to end in this chain. */
  function walk(chain: string): boolean {
    const rules = rulesOf(listing, chain);
    if (!rules) ends.add("unknown");
    for (const rule of rules ?? []) {
      const [, condition = "", verdict, target] = VERDICT.exec(rule) ?? [];
      const met = meets(condition, packet);
      if (!verdict || met === false) continue;
      steps.push({ chain, rule, verdict });
      if (verdict === "accept") ends.add("accepted");
      else if (/^(drop|reject)/.test(verdict)) ends.add(closedZone(steps, "forward") ? "closed" : "unknown");
      else if (!target && !met) ends.add("unknown");
      const isOver = target ? walk(target) : verdict !== "return";
      if (met && (isOver || !verdict.startsWith("jump"))) return isOver;
    }
    return false;
  }
  const [only = "unknown", other] = walk("filter_FORWARD") ? ends : [];
  return other ? "unknown" : only;
}
