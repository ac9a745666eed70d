import { code } from "../../../../shared/domain/advice.ts";
import {
  ChainQuestion,
  chainListing,
  RoutingQuestion,
  routing,
  type Visit,
} from "../../../../shared/domain/facts/trace.ts";
import { type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { isWithin, withPort } from "../../../../shared/domain/ip.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Direction, Drop } from "../../../../shared/domain/trace.ts";
import { holdsNodes, podRanges } from "../pod-ranges.ts";
import { ifAllowed } from "./ends.ts";
import { closedZone, forwarding, rulesOf } from "./firewalld-zones.ts";
import { innerOf, isAt, type Journey, type Leg, type Passage, type Stop } from "./journey.ts";
import { legacyCulprit } from "./legacy.ts";
import { dropAt, holds, type Loss, labelOf, type Place, unseen, whereToRun } from "./model.ts";
import { type Culprit, cureFor, forwardInFirewalld, ownerOf } from "./owners.ts";
import { after } from "./words.ts";

type Step = Visit["steps"][number];

function* listing({ node, stack: { pid } }: Place, family: string, table: string, chain: string) {
  const question = ChainQuestion.safeParse({ node, pid, family, table, chain });
  return question.success ? yield* orElse(need(chainListing(question.data)), () => undefined) : undefined;
}

function* culpritOf(place: Place, { family, table, steps }: Visit, step: Step): Inquiry<Culprit> {
  const { chain, rule, handle, verdict } = step;
  const listed = yield* listing(place, family, table, chain);
  // The chains that were entered and left again did not lead here.
  const chains = [chain];
  for (const earlier of steps.slice(0, steps.indexOf(step)).reverse())
    if (earlier.verdict.endsWith(` ${chains.at(-1)}`)) chains.push(earlier.chain);
  const common = {
    table,
    chains,
    neighbours: listed?.chains ?? [],
    isPolicy: !rule,
    firewalld: listed?.firewalld,
  };
  const tool = `${family}tables-nft -t ${table}`;
  if (listed?.iptables && !rule && /^[A-Z]+$/.test(chain))
    return {
      ...common,
      text: `${tool} -P ${chain} DROP`,
      removal: `${tool} -P ${chain} ACCEPT`,
      insertion: `${tool} -I ${chain}`,
    };
  const aligned = listed?.iptables?.length === listed?.handles.length;
  const saved = aligned ? listed?.iptables?.[listed.handles.indexOf(handle ?? -1)] : undefined;
  if (saved) return { ...common, text: `${tool} ${saved}`, removal: `${tool} ${saved.replace("-A", "-D")}` };
  const at = `${family} ${table} ${chain}`;
  const bare = rule?.replace(/counter packets \d+ bytes \d+/, "counter").replace(/ {2,}/g, " ");
  return {
    ...common,
    text: `table ${family} ${table} chain ${chain}: ${bare ?? `policy ${verdict}`}`,
    removal: rule ? `nft delete rule ${at} handle ${handle}` : `nft chain ${at} '{ policy accept; }'`,
    insertion: rule ? undefined : `nft insert rule ${at}`,
  };
}

/** The pods' range that has this address, or else the address itself. */
function* rangeOf({ flow: { cni } }: Journey, address: string) {
  const range = (yield* ifAllowed(podRanges(cni))).find((range) => isWithin(address, range));
  const onlyPods = range !== undefined && !(yield* orElse(holdsNodes([range]), () => true));
  return { range: range ?? address, onlyPods };
}

const hookAt = ({ passages }: Stop, passage: Passage) =>
  passages.slice(0, passages.indexOf(passage) + 1).findLast(({ checkpoint }) => checkpoint)?.checkpoint
    ?.hook ?? "";

export const whatOf = (direction: Direction, { outer, packet }: Passage): string =>
  outer
    ? `the tunnel's packet (${packet.port ? `UDP ${packet.port}` : "IP in IP"}) that carries the ${direction}`
    : `the ${direction}`;

export const packetOf = ({ outer, packet: { protocol, source, destination, port } }: Passage) => ({
  protocol,
  source,
  destination,
  port,
  tunnel: outer,
});

function* blame(
  journey: Journey,
  { direction }: Leg,
  stop: Stop,
  passage: Passage,
  culprit: Culprit,
  does: string,
) {
  const { place } = stop;
  const { packet } = passage;
  const steps = passage.steps.slice(0, passage.steps.findLastIndex(endsPacket) + 1);
  const owner = ownerOf(culprit, journey.flow.cni);
  const [where, hook] = [whereToRun(place), hookAt(stop, passage)];
  const what = culprit.isPolicy
    ? `the policy of the chain ${culprit.chains[0]}`
    : `a rule in the chain ${culprit.chains[0]}`;
  // In its nftables mode, kube-proxy says why in the name of a chain.
  const isServices = /no (local )?endpoints|DNAT|dnat|endpoints-check|cluster-ips-check/.test(
    [culprit.text, ...culprit.chains].join(" "),
  );
  return dropAt(place, direction, {
    mechanism: owner === "kube-proxy" && isServices ? "service" : "netfilter",
    rule: culprit.text,
    owner,
    packet: packetOf(passage),
    closedZone: culprit.table === "firewalld" ? closedZone(steps, hook) : undefined,
    summary: `On ${labelOf(place)}, ${what} ${does}.${owner === "unknown" ? "" : ` It belongs to ${owner}.`}`,
    cure: cureFor(owner, culprit, {
      where,
      packet,
      hook,
      steps,
      isReply: direction === "reply" && !passage.outer,
      ...(yield* rangeOf(journey, packet.source)),
    }),
  });
}

function* deviceTo({ node, stack: { pid } }: Place, destination: string) {
  const question = RoutingQuestion.safeParse({ node, pid, destination });
  const found = question.success ? yield* orElse(need(routing(question.data)), () => undefined) : undefined;
  return after(found?.chosen, "dev");
}

/** Opening the tunnel's port is not enough where firewalld also rejects what comes out of the tunnel. */
function* firewalldBehind(journey: Journey, leg: Leg, place: Place, rules: string[] = []): Inquiry<Drop[]> {
  const passage = innerOf(leg).at(-1);
  const inner = passage?.packet;
  const last = rulesOf(rules, "filter_FORWARD")?.at(-1);
  if (!inner || !last?.startsWith("reject") || holds(place, inner.destination)) return [];
  const oif = rules.some((rule) => rule.includes("oifname"))
    ? yield* deviceTo(place, inner.destination)
    : undefined;
  // A tunnel's device has the same name at both ends.
  const fate = forwarding(rules, { ...inner, iif: inner.oif, oif });
  if (fate === "accepted") return [];
  const where = whereToRun(place);
  const common = { mechanism: "netfilter", owner: "firewalld", packet: packetOf(passage) } as const;
  if (fate === "unknown")
    return [
      dropAt(place, leg.direction, {
        ...common,
        rule: null,
        summary: `On ${labelOf(place)}, firewalld may stop the packet again when it is forwarded. Its rules do not settle that.`,
        cure: ["Trace again once the tunnel's packet gets in."],
      }),
    ];
  return [
    dropAt(place, leg.direction, {
      ...common,
      rule: `table inet firewalld chain filter_FORWARD: ${last}`,
      closedZone: { hook: "forward" },
      summary: `On ${labelOf(place)}, firewalld does not trust the pods' addresses, so its chain filter_FORWARD is likely to reject the packet next.`,
      cure: forwardInFirewalld({ where, ...(yield* rangeOf(journey, inner.source)) }),
    }),
  ];
}

export const endsPacket = ({ verdict, rule = "" }: Step): boolean =>
  /^(drop|queue)/.test(verdict) || (verdict === "stolen" && /\bfwd\b/.test(rule));

/** The kernel itself reported this verdict. */
export function* droppedByRule(
  journey: Journey,
  leg: Leg,
  stop: Stop,
  passage: Passage,
): Inquiry<Loss | undefined> {
  const step = passage.steps.findLast(endsPacket);
  if (!step) return undefined;
  const culprit = yield* culpritOf(stop.place, passage, step);
  const verb = /\breject\b/i.test(culprit.text)
    ? "rejects"
    : step.verdict === "drop"
      ? "drops"
      : "takes away";
  const drop = yield* blame(
    journey,
    leg,
    stop,
    passage,
    culprit,
    `${verb} ${whatOf(leg.direction, passage)}`,
  );
  const more = passage.outer && drop.owner === "firewalld";
  return {
    drop,
    firm: true,
    behind: more ? yield* firewalldBehind(journey, leg, stop.place, culprit.firewalld) : [],
  };
}

/** For a packet that entered a hook, and neither left it nor met a verdict of nftables. */
export function* droppedByLegacy(
  journey: Journey,
  leg: Leg,
  stop: Stop,
  last: Passage,
): Inquiry<Loss | undefined> {
  const { place, passages } = stop;
  const point = passages.findLast(({ checkpoint }) => checkpoint) ?? last;
  const hook = hookAt(stop, last);
  const hasMiddle = hook === "prerouting" || hook === "output";
  const isLate = (table: string) => table === "filter" || table === "security";
  const found = legacyCulprit(place.seen, {
    hook,
    targets: /^(DROP|REJECT|NFQUEUE|TARPIT)$/,
    visitFor: (table) => (hasMiddle && isLate(table) !== isAt(point, hook, "middle") ? undefined : point),
    isReply: leg.direction === "reply" && !last.outer,
    packets: journey.lostTogether,
  });
  if (!found) return undefined;
  const firewalld = found.text.includes("-j REJECT")
    ? (yield* listing(place, "inet", "firewalld", "filter_FORWARD"))?.firewalld
    : undefined;
  const does = `${found.text.includes("-j REJECT") ? "rejects" : "drops"} ${whatOf(leg.direction, last)}`;
  return { drop: yield* blame(journey, leg, stop, last, { ...found, firewalld }, does), firm: found.sure };
}

export function unreadLegacy(stop: Stop, last: Passage): Loss | undefined {
  const { place } = stop;
  const tables = place.seen.legacy.filter(({ rules }) => !rules).map(({ table }) => table);
  if (tables.length === 0) return undefined;
  return unseen(
    `The packet ends in the ${hookAt(stop, last)} hook of ${labelOf(place)}. iptables-legacy has rules there (${listOf(tables)}), and neither the probe image nor the host has iptables-legacy-save.`,
    `Name an image that has it with --image. Or, ${whereToRun(place).replace(/^./, (first) => first.toLowerCase())}, see which counter rises:`,
    code("iptables-legacy-save -c"),
  );
}

const TRANSLATES = /\b(dnat|snat|redirect|masquerade|DNAT|SNAT|REDIRECT|NETMAP)\b/;
const EDITS = /\b([sd]addr|[sd]port|ttl|hoplimit) set\b|"(TTL|HL)"/;

/** How a packet was changed between two chains, if neither a Service nor masquerading accounts for it. */
function strangeChange(
  { flow }: Journey,
  place: Place,
  direction: Direction,
  before: Passage,
  { packet, steps }: Passage,
) {
  const old = before.packet;
  if (old.destination !== packet.destination || old.port !== packet.port) {
    const toBackend = flow.backends.some(
      ({ address, port }) => address === packet.destination && port === packet.port,
    );
    // The portmap plugin serves a pod's hostPort.
    const isHostPort = before.steps.some(({ chain }) => /^CNI-|^hostports/.test(chain));
    if (direction === "request" && !before.outer && (toBackend || isHostPort)) return undefined;
    return `sends ${whatOf(direction, before)} to ${withPort(packet.destination, packet.protocol === "icmp" ? 0 : packet.port)} instead`;
  }
  const isEdited = [...before.steps, ...steps.slice(0, 1)].some(({ rule = "" }) =>
    /(saddr|sport) set/.test(rule),
  );
  const isMasqueraded = direction === "request" && holds(place, packet.source) && !isEdited;
  if ((old.source !== packet.source || old.sourcePort !== packet.sourcePort) && !isMasqueraded)
    return `gives ${whatOf(direction, before)} the source ${withPort(packet.source, packet.sourcePort)}`;
  return packet.ttl < old.ttl - 1 && packet.ttl < 4
    ? `cuts the TTL of the ${direction} to ${packet.ttl}`
    : undefined;
}

/** The first rule that rewrites the packet to something that the cluster did not ask for. */
export function* rewrittenByRule(journey: Journey, leg: Leg): Inquiry<Drop | undefined> {
  for (const stop of leg.stops)
    for (const [at, before] of stop.passages.entries()) {
      const next = stop.passages[at + 1];
      const isSame = next?.id === before.id && next.outer === before.outer && !isAt(next, "output", "start");
      const does = isSame && strangeChange(journey, stop.place, leg.direction, before, next);
      if (!does) continue;
      // The kernel prints a packet once a chain's first rule has run, so that rule's own edit already shows.
      const edit = next.steps.slice(0, 1).find(({ rule = "" }) => EDITS.test(rule));
      const earlier = before.steps.findLast(({ rule = "" }) => TRANSLATES.test(rule) || EDITS.test(rule));
      const step = earlier ?? edit;
      const culprit = step
        ? yield* culpritOf(stop.place, earlier ? before : next, step)
        : legacyCulprit(stop.place.seen, {
            hook: hookAt(stop, before),
            targets: does.startsWith("sends")
              ? /^(DNAT|REDIRECT|NETMAP)$/
              : does.startsWith("cuts")
                ? /^(TTL|HL)$/
                : /^(SNAT|NETMAP)$/,
            // A reply is translated back by conntrack, and meets no rule of the nat table.
            visitFor: (table) =>
              table === "nat" && leg.direction === "reply" && !before.outer ? undefined : before,
            isReply: leg.direction === "reply",
            packets: journey.lostTogether,
          });
      if (culprit && !culprit.chains.some((chain) => chain.startsWith("CNI-")))
        return yield* blame(journey, leg, stop, before, culprit, does);
    }
  return undefined;
}

/** A rule that hides the flow from conntrack, which then cannot translate it. */
export function* untrackedByRule(journey: Journey, leg: Leg): Inquiry<Drop | undefined> {
  for (const stop of leg.stops.filter(({ place }) => !place.pod))
    for (const passage of stop.passages.filter(({ outer }) => !outer)) {
      const step = passage.steps.find(({ rule = "" }) => /\bnotrack\b/i.test(rule));
      const isStart = passage.checkpoint?.at === "start";
      const culprit = step
        ? yield* culpritOf(stop.place, passage, step)
        : legacyCulprit(stop.place.seen, {
            hook: hookAt(stop, passage),
            targets: /^(NOTRACK|CT)$/,
            visitFor: (table) => (isStart && table === "raw" ? passage : undefined),
            isReply: leg.direction === "reply",
            packets: journey.lostTogether,
          });
      const does = `hides the ${leg.direction} from conntrack, so its addresses are not translated`;
      if (culprit)
        return { ...(yield* blame(journey, leg, stop, passage, culprit, does)), mechanism: "conntrack" };
    }
  return undefined;
}
