import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import type { ServiceRoute } from "../../../../shared/domain/facts/services.ts";
import { type ProbePod, probePod } from "../../../../shared/domain/facts/traffic.ts";
import type { NoFault } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { nameOf, workingNodes } from "../nodes.ts";
import { type Attempt, NEEDS_TOOLS, send, type TrafficResult } from "../traffic.ts";
import { findServices, serviceAttempts } from "./service-paths.ts";

const SMALL_BYTES = 56;
/** Several segments even with jumbo frames. */
const BULK_BYTES = 32_768;

/** What the network playbooks know before any of them looks deeper. Its facts are gathered once for all. */
export interface Survey {
  /** The nodes that were tried. */
  nodes: Node[];
  pods: Map<string, ProbePod>;
  /** Nodes from which nothing could be sent, with the reason. */
  lacks: Map<string, FailedEvidence>;
  results: TrafficResult[];
  dns?: ServiceRoute;
  /** What was left out, a sentence each. */
  unchecked: string[];
}

function podAttempts(own: ProbePod, to: string, { address, mtu }: ProbePod, bulkBytes: number): Attempt[] {
  const full = Math.min(own.mtu, mtu, 65_000) - (address.includes(":") ? 48 : 28);
  return [
    { to, path: "pod ICMP", check: { kind: "icmp", address, bytes: SMALL_BYTES } },
    { to, path: "pod TCP", check: { kind: "tcp", address, bytes: SMALL_BYTES } },
    { to, path: "pod UDP", check: { kind: "udp", address, bytes: SMALL_BYTES } },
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
}

/** Two commands on each node: one asks its probe pod about itself, and one sends everything at once. */
export function* surveyOf(
  names: readonly string[],
  { services = true, pods: betweenPods = true, bulkBytes = BULK_BYTES }: Scope = {},
): Inquiry<Survey> {
  const tried = yield* workingNodes(names);
  const known = services && tried.length > 0 ? yield* findServices(tried) : { unchecked: [] };
  const survey: Survey = { nodes: tried, pods: new Map(), lacks: new Map(), results: [], ...known };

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
      betweenPods && to !== from ? podAttempts(own, to, pod, bulkBytes) : [],
    ),
    ...serviceAttempts(own, known),
  ];
  const attempts = new Map([...survey.pods].map(([node, pod]) => [node, attemptsFrom(node, pod)]));
  const sent = yield* onEach([...attempts.keys()], (node) => send(node, "pod", attempts.get(node) ?? []));
  survey.results = sent.flatMap((results) => results ?? []);
  const wanted = [...attempts].flatMap(([node, own]) => (survey.lacks.has(node) ? [] : own));
  const untried = wanted.filter(({ path }) => !survey.results.some((result) => result.path === path));
  const kinds = [...new Set(untried.map(({ path }) => path.replace(", full size", "")))];
  if (kinds.length > 0) {
    survey.unchecked = [
      ...survey.unchecked,
      `${listOf(kinds, 10)}: the probe image cannot send that. ${NEEDS_TOOLS}`,
    ];
  }
  return survey;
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
