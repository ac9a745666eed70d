import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { ServiceRoute } from "../../../../shared/domain/facts/services.ts";
import { addressIn, PING_BYTES, type ProbePod, probePod } from "../../../../shared/domain/facts/traffic.ts";
import type { NoFault } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { Family, familyOf, headerBytes } from "../../../../shared/domain/ip.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import { type Stopped, voidedBetweenPods, voidedLookUps } from "../control.ts";
import { nameOf, workingNodes } from "../nodes.ts";
import { type Attempt, isBetweenPods, labelOf, NEEDS_TOOLS, send, type TrafficResult } from "../traffic.ts";
import { findServices, serviceAttempts } from "./service-paths.ts";

/** Several segments even with jumbo frames. */
const BULK_BYTES = 32_768;

/** What the network playbooks know before any of them looks deeper. Its facts are gathered once for all. */
export interface Survey {
  /** The nodes that were tried. */
  nodes: Node[];
  /**
   * A dual-stack cluster is examined one family at a time: IPv4, unless only IPv6 fails between pods. The pods'
   * addresses, and the results between pods, are of this family.
   */
  family: Family;
  pods: Map<string, ProbePod>;
  /** Nodes from which nothing could be sent, with the reason. */
  lacks: Map<string, FailedEvidence>;
  results: TrafficResult[];
  /** With those of the other family. */
  everyResult: TrafficResult[];
  /** Why results were left out that a policy may account for. */
  stopped: { pods?: Stopped; dns?: Stopped };
  dns?: ServiceRoute;
  /** Why the Services could not be listed. */
  servicesLack?: FailedEvidence;
  /** What was left out, a sentence each. */
  unchecked: string[];
}

function podAttempts(
  own: ProbePod,
  to: string,
  peer: ProbePod,
  family: Family,
  bulkBytes: number,
): Attempt[] {
  const address = addressIn(peer, family);
  if (!address || !addressIn(own, family)) return [];
  const full = Math.min(own.mtu, peer.mtu, 65_000) - headerBytes(address);
  return [
    { to, path: "pod ICMP", check: { kind: "icmp", address, bytes: PING_BYTES } },
    { to, path: "pod TCP", check: { kind: "tcp", address, bytes: PING_BYTES } },
    { to, path: "pod UDP", check: { kind: "udp", address, bytes: PING_BYTES } },
    { to, path: "pod ICMP, full size", check: { kind: "icmp", address, bytes: full } },
    { to, path: "pod TCP, full size", check: { kind: "tcp", address, bytes: bulkBytes } },
    // socat sends one datagram for each read, and a pipe delivers only this much in one piece.
    { to, path: "pod UDP, full size", check: { kind: "udp", address, bytes: Math.min(full, 4096) } },
  ];
}

interface Scope {
  services?: boolean;
  pods?: boolean;
  bulkBytes?: number;
  /** The only one to send between pods. */
  family?: Family;
}

/** Leaves out the results for which the controls show that the probes may have had no chance. */
function* applyControls(survey: Survey): Inquiry<void> {
  const { results, dns } = survey;
  const [pods, lookUps] = yield* all([voidedBetweenPods(results), voidedLookUps(results, dns)]);
  survey.results = results.filter(
    (result) => ![pods, lookUps].some((voided) => voided?.results.includes(result)),
  );
  // A NetworkPolicy that lists ports cannot admit pings, and TCP and UDP show enough.
  const onlyPings =
    pods?.results.every(({ check }) => check.kind === "icmp") && survey.results.some(isBetweenPods);
  if (onlyPings)
    survey.unchecked = [...survey.unchecked, `pod ICMP: ${sentence(pods?.stopped.reason ?? "")}`];
  survey.stopped = { pods: onlyPings ? undefined : pods?.stopped, dns: lookUps?.stopped };
}

function inOneFamily(survey: Survey, wanted: Family | undefined): Survey {
  const between = survey.results.filter(isBetweenPods);
  const families = (results: TrafficResult[]) => results.map(({ check }) => familyOf(check.address)).sort();
  const [family = "IPv4"] = wanted
    ? [wanted]
    : [
        ...families(between.filter(({ works }) => !works)),
        ...[...survey.pods.values()].map(({ address }) => familyOf(address)).sort(),
      ];
  return {
    ...survey,
    family,
    pods: new Map(
      [...survey.pods].map(([node, pod]) => [
        node,
        { ...pod, address: addressIn(pod, family) ?? pod.address },
      ]),
    ),
    results: survey.results.filter(
      (result) => !isBetweenPods(result) || familyOf(result.check.address) === family,
    ),
    everyResult: survey.results,
  };
}

/** Two commands on each node: one asks its probe pod about itself, and one sends everything at once. */
export function* surveyOf(
  names: readonly string[],
  { services = true, pods: betweenPods = true, bulkBytes = BULK_BYTES, family }: Scope = {},
): Inquiry<Survey> {
  const tried = yield* workingNodes(names);
  const known = services && tried.length > 0 ? yield* findServices(tried) : { unchecked: [] };
  const survey: Survey = {
    nodes: tried,
    family: "IPv4",
    pods: new Map(),
    lacks: new Map(),
    results: [],
    everyResult: [],
    stopped: {},
    ...known,
  };

  const onEach = <T>(names: string[], inquire: (node: string) => Inquiry<T>) =>
    all(names.map((node) => orElse(inquire(node), (lack) => void survey.lacks.set(node, lack))));

  const order = tried.map(nameOf).toSorted();
  const started = yield* onEach(order, (node) => need(probePod({ node })));
  for (const [index, node] of order.entries()) {
    const pod = started[index];
    if (pod) survey.pods.set(node, pod);
  }

  const attemptsFrom = (from: string, own: ProbePod) => [
    ...[...survey.pods].flatMap(([to, pod]) =>
      betweenPods && to !== from
        ? (family ? [family] : Family.options).flatMap((one) => podAttempts(own, to, pod, one, bulkBytes))
        : [],
    ),
    ...serviceAttempts(own, known),
  ];
  const attempts = new Map([...survey.pods].map(([node, pod]) => [node, attemptsFrom(node, pod)]));
  const sent = yield* onEach([...attempts.keys()], (node) => send(node, "pod", attempts.get(node) ?? []));
  survey.results = sent.flatMap((results) => results ?? []);
  const wanted = [...attempts].flatMap(([node, own]) => (survey.lacks.has(node) ? [] : own));
  const untried = wanted.filter((one) => !survey.results.some((result) => labelOf(result) === labelOf(one)));
  const kinds = [...new Set(untried.map((one) => labelOf(one).replace(", full size", "")))];
  if (kinds.length > 0) {
    survey.unchecked = [
      ...survey.unchecked,
      `${listOf(kinds, 10)}: the probe image cannot send that. ${NEEDS_TOOLS}`,
    ];
  }
  yield* applyControls(survey);
  return inOneFamily(survey, family);
}

/** The input's survey. On a patrol and under `--api-only` it is empty. */
export function survey(input: DiagnosisInput): Inquiry<Survey> {
  return surveyOf(input.thorough ? input.nodes : []);
}

/**
 * Tries to rule a cause out without the survey, which takes seconds where traffic is lost. When another
 * cause is certain, its repair then need not wait for that. If this look fails, the survey decides.
 */
export function* ruledOutEarly(
  input: DiagnosisInput,
  look: (nodes: Node[]) => Inquiry<NoFault | undefined>,
): Inquiry<NoFault | undefined> {
  const tried = yield* workingNodes(input.thorough ? input.nodes : []);
  return tried.length > 1 ? yield* orElse(look(tried), () => undefined) : undefined;
}
