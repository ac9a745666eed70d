import { all, type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import { isIpv6 } from "../../../../shared/domain/ip.ts";
import { count } from "../../../../shared/domain/text.ts";
import type { Drop, Trace, TraceRequest } from "../../../../shared/domain/trace.ts";
import { CNIS } from "../../cni/index.ts";
import { judgeFlow } from "../policy/judge-flow.ts";
import { endAt } from "./ends.ts";
import { hopsOf } from "./hops.ts";
import { ipvsMistake } from "./ipvs.ts";
import { arrivalOf, innerOf, type Journey } from "./journey.ts";
import {
  type Backend,
  deviceOf,
  dropAt,
  type End,
  type Flow,
  hasOwnNetwork,
  holds,
  type Loss,
  labelOf,
  unseen,
} from "./model.ts";
import { rewrittenByRule } from "./netfilter.ts";
import { serviceMistake, staleEntries } from "./service.ts";
import { lossOf, noListener } from "./verdict.ts";
import { send, sitesOf } from "./watch.ts";

export type Outcome = Pick<Trace, "hops" | "drop" | "behind" | "unseen" | "notes">;

export const outcome = (parts: Partial<Outcome>): Outcome => ({
  hops: [],
  drop: null,
  behind: [],
  unseen: [],
  notes: [],
  ...parts,
});

/** Inside a cluster an answer takes milliseconds. Only a loss that nothing firm explains gets the longer wait. */
const WAIT_MS = { first: 300, again: 1200, outside: 3000 };
const MOST_BACKENDS = 3;

function* policyDrop({ from, protocol, cni }: Flow, to: Backend): Inquiry<Drop | undefined> {
  const endOf = ({ address, pod, node }: End) =>
    pod
      ? { address, pod: { namespace: pod.metadata.namespace, name: pod.metadata.name } }
      : { address, node };
  const judged = yield* judgeFlow({ from: endOf(from), to: endOf(to), protocol, port: to.port || undefined });
  if (judged.verdict !== "denied") return undefined;
  return dropAt({ node: judged.direction === "egress" ? from.node : to.node }, "request", {
    mechanism: "policy",
    rule: judged.rule,
    owner: cni?.name,
    summary: [judged.summary, judged.caveat].filter(Boolean).join(" "),
    cure: [
      `If this flow is meant to work, have the policy's owner add an ${judged.direction} rule that allows it.`,
    ],
  });
}

/** A policy is the cause if the packet ended where it is enforced, in rules that are not plainly someone else's. */
function enforces(policy: Drop, loss: Loss): boolean {
  if (!("drop" in loss)) return true;
  const { mechanism, direction, node, pod, owner, rule } = loss.drop;
  const isEnforcer = CNIS.some(({ name }) => name === owner) || /^[^:]*polic[^:]*:/i.test(rule ?? "");
  return mechanism === "netfilter" && direction === "request" && node === policy.node && !pod && isEnforcer;
}

function* backendOf(flow: Flow, { request }: Journey): Inquiry<Backend | undefined> {
  const last = innerOf(request).at(-1)?.packet;
  const known = flow.backends.find(({ address }) => address === last?.destination);
  if (known?.node || !last || last.destination === flow.address) return known ?? flow.backends[0];
  return { ...(yield* endAt(last.destination, flow.from.pod)), port: known?.port ?? last.port };
}

/** Sends the flow, and once more if the first answer could be impatience or an end that was not watched. */
function* sendAndJudge(flow: Flow, padded?: { size: number; source: string }) {
  const { from, backends, service } = flow;
  const entry = service?.entry ? [{ address: flow.address, node: service.entry }] : [];
  const near = backends.toSorted((a, b) => Number(b.node === from.node) - Number(a.node === from.node));
  const watched = yield* all(
    near.slice(0, MOST_BACKENDS).map(function* (one) {
      return one.pod || !service ? one : { ...one, ...(yield* endAt(one.address, from.pod)) };
    }),
  );
  let { sites, gaps } = yield* sitesOf(from, [...entry, ...watched]);
  const flows = backends.length > 1 ? 12 : 3;
  const first = yield* send(flow, sites, { flows, waitMs: WAIT_MS.first, padded });
  let { journey } = first;
  let loss = yield* lossOf(journey);
  const backend = yield* backendOf(flow, journey);
  const isAstray = service && backend && !service.known.includes(backend.address);
  // Where a rule or IPVS chose that address, the entries that lead there are the trace's own.
  const isByEntry =
    isAstray &&
    loss &&
    !((yield* rewrittenByRule(journey, journey.request)) ?? (yield* ipvsMistake(journey)));
  const stale = isByEntry ? yield* staleEntries(flow) : undefined;
  if (stale) loss = { drop: stale, firm: true };
  const mayAnswer =
    flow.protocol === "udp" && journey.sent.outcome === "silent" && journey.reply.stops.length === 0;
  if (loss ? !("drop" in loss && loss.firm) : mayAnswer) {
    if (backend && !watched.some(({ address }) => address === backend.address))
      ({ sites, gaps } = yield* sitesOf(from, [...entry, backend]));
    const repeat = { port: journey.sent.port, translated: journey.translated };
    const waitMs = backend?.node ? WAIT_MS.again : WAIT_MS.outside;
    ({ journey } = yield* send(flow, sites, { flows: 1, waitMs, repeat, padded }));
    loss = yield* lossOf(journey);
  }
  const started = first.journeys.length;
  const reached = new Set(
    first.journeys
      .map(({ request }) => innerOf(request).at(-1)?.packet.destination)
      .filter((address) => address !== flow.address),
  );
  const notes = [
    ...(first.failed > 0 && first.failed < started
      ? [`Of ${started} flows, ${started - first.failed} got through at once.`]
      : []),
    ...(backends.length > 1 && journey.request.stops.length > 0
      ? [`The flows went to ${reached.size} of the Service's ${count(backends.length, "endpoint")}.`]
      : []),
  ];
  return { journey, loss, backend, gaps, notes };
}

/** A padded SYN tests the way there, and a ping both ways. Neither hands the program any data. */
function* fullSize(flow: Flow, small: Journey, to: Backend, wanted: number | "full") {
  const [sender] = small.request.stops;
  const packet = sender?.passages[0]?.packet;
  if (!sender || !packet) {
    const { reason = "The trace rules saw nothing of the sender", remedy = "Trace again." } =
      small.places[0]?.seen.blind ?? {};
    return { loss: unseen(`Small packets pass, and no full-size one was sent. ${reason}.`, remedy) };
  }
  const out = sender.passages.findLast(({ outer, packet }) => !outer && packet.oif)?.packet.oif;
  const size = wanted === "full" ? Math.min(deviceOf(sender.place, out)?.mtu ?? 1500, 65_535) : wanted;
  const padded = { size, source: packet.source };
  const ping: Flow = {
    from: flow.from,
    cni: flow.cni,
    protocol: "icmp",
    address: to.address,
    port: 0,
    backends: [{ ...to, port: 0 }],
  };
  const notes: string[] = [];
  for (const one of flow.protocol === "tcp" ? [flow, ping] : [ping]) {
    const { journey, loss } = yield* sendAndJudge(one, padded);
    if (!loss) continue;
    if (one.protocol !== flow.protocol && (yield* sendAndJudge(ping)).loss) {
      const why = "Pings do not pass on this path";
      if (flow.protocol === "udp")
        return { loss: unseen(`${why}, and a full-size datagram would be data for the program.`) };
      notes.push(`${why}, so the way back was tested only with small packets.`);
      continue;
    }
    if (!("drop" in loss) || loss.drop.node !== null) return { journey, loss };
    const summary = `Small packets pass, and those of ${size} bytes do not. ${loss.drop.summary}`;
    const cure = ["Raise the MTU of the network between them, or lower the pods' MTU in the CNI's settings."];
    return { journey, loss: { ...loss, drop: { ...loss.drop, mechanism: "mtu" as const, summary, cure } } };
  }
  return { notes: [...notes, `Packets of ${size} bytes pass too.`] };
}

function* withPackets(flow: Flow, size: TraceRequest["size"], suspicion: Drop | undefined): Inquiry<Outcome> {
  const sent = yield* sendAndJudge(flow);
  const { backend, gaps, notes } = sent;
  let { journey, loss } = sent;
  const [policy, stale] = backend ? yield* all([policyDrop(flow, backend), staleEntries(flow)]) : [];
  if (!loss) {
    if (policy)
      notes.push(
        `The packet passed, though a policy forbids it, so the CNI does not enforce that. ${policy.summary}`,
      );
    if (journey.sent.outcome !== "answered" && journey.reply.stops.length === 0)
      notes.push("The datagram reached the socket. No answer came, so the way back is untested.");
    if (stale) notes.push("A flow from a new port gets through.");
    const large = size && backend && !stale ? yield* fullSize(flow, journey, backend, size) : undefined;
    notes.push(...(large?.notes ?? []));
    journey = large?.journey ?? journey;
    loss = stale ? { drop: stale, firm: true } : large?.loss;
  }
  const hops = [...hopsOf(journey.request), ...hopsOf(journey.reply)];
  if (!loss) {
    const blind = journey.places.flatMap(({ seen }) => seen.blind?.reason ?? []);
    const unwatched = [...new Set(blind)].map((reason) => `Part of the path was not watched. ${reason}.`);
    return outcome({ hops, notes: [...notes, ...unwatched, ...gaps.map(({ summary }) => summary)] });
  }

  const home = backend && journey.places.find((place) => holds(place, backend.address));
  const isPassed = arrivalOf(journey.request) !== undefined || !sent.loss;
  // On a node, a port may be served by NAT, with no socket.
  const deaf =
    home && !isPassed && hasOwnNetwork(backend) ? noListener(flow, backend, home.stack) : undefined;
  const denial = isPassed ? undefined : policy;
  const isLocalOnly =
    suspicion?.rule?.includes("TrafficPolicy") && "drop" in loss && loss.drop.node === flow.service?.entry;
  const found = "drop" in loss ? loss.drop : undefined;
  const drop =
    (denial && enforces(denial, loss) ? denial : undefined) ??
    (isLocalOnly ? suspicion && { ...suspicion, node: found?.node ?? null } : found) ??
    deaf ??
    null;
  const behind = [...("drop" in loss ? (loss.behind ?? []) : []), denial, deaf, stale].flatMap((one) =>
    one && one.rule !== drop?.rule ? one : [],
  );
  return outcome({ hops, drop, behind, notes, unseen: "unseen" in loss ? [loss.unseen, ...gaps] : [] });
}

/** Follows a flow whose ends are known. Where no packet can be sent, it says what the API alone can tell. */
export function* follow(flow: Flow, size?: TraceRequest["size"]): Inquiry<Outcome> {
  const mistake = yield* serviceMistake(flow);
  if (mistake?.certain) return outcome({ drop: mistake.drop });
  const sent = yield* orElse(withPackets(flow, size, mistake?.drop), (lack) => lack);
  if (!("state" in sent)) return sent;
  const denials = yield* all(flow.backends.slice(0, 10).map((one) => policyDrop(flow, one)));
  const [drop, ...behind] = [denials.find(Boolean), mistake?.drop].flatMap((one) => one ?? []);
  const why = `No packet was sent. ${sent.reason}.`;
  if (drop)
    return outcome({
      drop,
      behind,
      notes: [`${why} This is what the API says, and only a packet can confirm it.`],
    });
  const path = `the path from ${labelOf(flow.from)} over IPv${isIpv6(flow.address) ? 6 : 4}`;
  return outcome({
    unseen: [
      { summary: `${why} The API shows no mistake, and ${path} was not seen.`, advice: [sent.remedy] },
    ],
  });
}
