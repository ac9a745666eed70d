import { podPlacement } from "../../../../shared/domain/facts/ipip.ts";
import { type FlowPod, flowPods } from "../../../../shared/domain/facts/trace-objects.ts";
import { type Check, ECHO_PORT, SESSION_LABEL } from "../../../../shared/domain/facts/traffic.ts";
import { Refusal } from "../../../../shared/domain/failure.ts";
import { all, type Inquiry, need, readList } from "../../../../shared/domain/inquiry.ts";
import { Family, familyOf, withPort } from "../../../../shared/domain/ip.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import type { Trace, TraceRequest } from "../../../../shared/domain/trace.ts";
import { blamed, pairsOf } from "../network/pairs.ts";
import { type Survey, survey } from "../network/survey.ts";
import { addressesOf, isLive } from "../trace/ends.ts";
import { nameOf } from "../trace/model.ts";
import { traceFlow } from "../trace/trace-flow.ts";
import { type Attempt, isUnanswered, type Path, type TrafficResult } from "../traffic.ts";

/** A survey, and by node the probe pods from which its traffic can be sent again. */
export interface ProbeSetup {
  survey: Survey;
  senders: Map<string, FlowPod>;
}

/** Undefined if no probe pod runs. A node's pod is there even if no command could be run in it. */
export function* probeSetupOf(input: DiagnosisInput): Inquiry<ProbeSetup | undefined> {
  if (!input.thorough) return undefined;
  const { namespace } = yield* need(podPlacement());
  const listed = yield* readList(flowPods({ namespace, labelSelector: "kubemend.io/access=pod-network" }));
  const running = listed.filter((pod) => isLive(pod) && addressesOf(pod).length > 0);
  if (running.length === 0) return undefined;
  const found = yield* survey(input);
  const isSurveyed = (pod: FlowPod) =>
    addressesOf(pod).includes(found.pods.get(pod.spec.nodeName ?? "")?.address ?? "");
  const sessionOf = (pod: FlowPod | undefined) => pod?.metadata.labels[SESSION_LABEL];
  const session = sessionOf(running.find(isSurveyed) ?? running[0]);
  const own = running.filter((pod) => sessionOf(pod) === session);
  const senders = new Map([...own, ...own.filter(isSurveyed)].map((pod) => [pod.spec.nodeName ?? "", pod]));
  return { survey: found, senders };
}

/** One flow that fails, which stands for the trouble of the node `suspect`. */
export interface Failing extends Attempt {
  from: string;
  suspect: string;
}

export type Traced = Failing & { trace: Trace };

function destinationOf(check: Check): Pick<TraceRequest, "to" | "protocol"> {
  if (check.kind === "icmp") return { to: check.address, protocol: "icmp" };
  const to = withPort(check.address, "port" in check ? check.port : ECHO_PORT);
  return { to, protocol: check.kind.endsWith("udp") ? "udp" : "tcp" };
}

function* traceOne(flow: Failing, { senders }: ProbeSetup): Inquiry<Traced[]> {
  const pod = senders.get(flow.from);
  const from = flow.path.startsWith("node ") ? `node/${flow.from}` : pod && `pod/${nameOf(pod)}`;
  if (!from) return [];
  const size = flow.path.endsWith("full size") ? "full" : undefined;
  try {
    return [{ ...flow, trace: yield* traceFlow({ from, ...destinationOf(flow.check), size }) }];
  } catch (error) {
    // An end has gone since the survey.
    if (error instanceof Refusal) return [];
    throw error;
  }
}

export function* traceAll(flows: readonly Failing[], setup: ProbeSetup): Inquiry<Traced[]> {
  return (yield* all(flows.map((flow) => traceOne(flow, setup)))).flat();
}

/** The simplest come first. A connection is traced both ways, and an empty datagram only there. */
const BY_PREFERENCE: Path[] = [
  ...(["pod TCP", "pod ICMP", "pod UDP"] as const),
  ...(["pod TCP, full size", "pod ICMP, full size", "pod UDP, full size"] as const),
  ...(["DNS pod UDP", "Service TCP", "DNS Service UDP", "DNS Service TCP", "DNS cache UDP"] as const),
];

/** Suspects send to each other in a ring, so that each is seen as a sender and as a receiver. */
function betweenPods(failing: TrafficResult[]): Failing[] {
  const suspects = blamed(pairsOf({ results: failing }));
  return suspects.flatMap((suspect, index) => {
    const own = failing.filter(({ from, to }) => from === suspect || to === suspect);
    const inbound = own.filter(({ to, path }) => to === suspect && path === own[0]?.path);
    const neighbour = suspects[(index + 1) % suspects.length];
    const chosen = inbound.find(({ from }) => from === neighbour) ?? inbound[0] ?? own[0];
    return chosen ? { ...chosen, suspect } : [];
  });
}

/** One flow for each suspect. Where pods do not reach each other, Services and DNS are likely to fail for that reason. */
export function chooseFlows(results: readonly TrafficResult[]): Failing[] {
  const failing = BY_PREFERENCE.flatMap((path) =>
    results.filter((result) => result.path === path && isUnanswered(result)),
  );
  const pairs = pairsOf({ results: failing }).flatMap((pair) => pair.results);
  if (pairs.length > 0) {
    const inFamily = (family: Family) =>
      failing.filter((result) => pairs.includes(result) && familyOf(result.check.address) === family);
    return Family.options.flatMap((family) => betweenPods(inFamily(family)));
  }
  return failing
    .filter((result) => result === failing.find(({ from }) => from === result.from))
    .map((result) => ({ ...result, suspect: result.from }));
}

export const avoiding = (nodes: readonly string[]) => (result: Pick<Failing, "from" | "to">) =>
  !nodes.includes(result.from) && !nodes.includes(result.to);
