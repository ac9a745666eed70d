import { code } from "../../../../shared/domain/advice.ts";
import type { FlowPod } from "../../../../shared/domain/facts/trace-objects.ts";
import { ECHO_PORT } from "../../../../shared/domain/facts/traffic.ts";
import { type Pod, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { expected, type Fault, fault, type NoFault } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { serverPods } from "../network/dns-pods.ts";
import { apiServerName, findServices, lookUp } from "../network/service-paths.ts";
import { judgeFlow, type PolicyVerdict } from "../policy/judge-flow.ts";
import { titleOf } from "../policy/policy.ts";
import { addressesOf } from "../trace/ends.ts";
import { type Failing, type ProbeSetup, traceAll } from "./flows.ts";
import type { TracedDetail } from "./verdicts.ts";

const MOST_CLIENTS = 5;

const endOf = ({ metadata: { namespace = "", name } }: Pod | FlowPod, address = "") => ({
  address,
  pod: { namespace, name },
});
const isOnPodNetwork = ({ spec, status }: Pod) =>
  !spec.hostNetwork && status.podIP && status.phase === "Running";
const isDenied = (verdict: PolicyVerdict) => verdict.verdict === "denied";

/** Denied to a pod of every namespace that was tried. A policy that keeps only some from DNS is their owner's choice. */
function* deniedToAll(server: Pod, port: number, { senders }: ProbeSetup) {
  const running = (yield* all([...senders.keys()].map((node) => readList(podsOn(node))))).flat();
  const others = running.filter((pod) => isOnPodNetwork(pod) && pod.status.podIP !== server.status.podIP);
  const clients = [...new Map(others.map((pod) => [pod.metadata.namespace, pod])).values()].slice(
    0,
    MOST_CLIENTS,
  );
  const ends = [
    ...[...senders.values()].slice(0, 1).map((pod) => endOf(pod, addressesOf(pod)[0])),
    ...clients.map((pod) => endOf(pod, pod.status.podIP)),
  ];
  const to = endOf(server, server.status.podIP);
  const verdicts = yield* all(ends.map((from) => judgeFlow({ from, to, protocol: "udp", port }, "ingress")));
  return verdicts.every(isDenied) ? verdicts.filter(isDenied).slice(0, 1) : [];
}

function* deniedTheApi(server: Pod, { survey }: ProbeSetup) {
  const [api] = (yield* findServices(survey.nodes)).api?.endpoints ?? [];
  if (!api) return [];
  const flow = { from: endOf(server, server.status.podIP), to: { address: api.address }, port: api.port };
  return [yield* judgeFlow({ ...flow, protocol: "tcp" }, "egress")].filter(isDenied);
}

/** For a survey in which names do not resolve. The API says what is denied, and a packet that the CNI enforces it. */
export function* policyAgainstDns(setup: ProbeSetup): Inquiry<Fault<TracedDetail> | undefined> {
  const { dns, pods } = setup.survey;
  const server = (yield* orElse(serverPods(), () => [])).find(isOnPodNetwork);
  const home = server?.spec.nodeName ?? "";
  const [from] = pods.has(home) ? [home] : pods.keys();
  if (!dns || !server?.status.podIP || !from) return undefined;
  const port = dns.endpoints[0]?.port ?? 53;
  const [ingress, egress] = yield* all([deniedToAll(server, port, setup), deniedTheApi(server, setup)]);
  const denials = [...ingress, ...egress];
  const [policy] = denials[0]?.policies ?? [];
  if (!policy) return undefined;

  const check = lookUp(apiServerName(pods.get(from)), server.status.podIP, port);
  const [traced] = yield* traceAll([{ from, to: home, suspect: from, path: "DNS pod UDP", check }], setup);
  const drop = traced?.trace.drop;
  // CoreDNS does not become ready without the API server.
  const isStarved = !drop && egress.length > 0 && dns.endpoints.length === 0;
  if (drop?.mechanism !== "policy" && !isStarved) return undefined;
  const titles = [...new Set(denials.flatMap(({ policies }) => policies.map(titleOf)))];
  const needs = [
    ...ingress.map(() => `ingress on port ${port}, UDP and TCP, from all pods`),
    ...egress.map(() => "egress to the API server and to their upstream resolvers"),
  ];
  return fault("policy-stops-dns", {
    subject: policy,
    summary: `${listOf(titles)} ${titles.length > 1 ? "stop" : "stops"} the cluster's DNS`,
    evidence: denials.flatMap(({ summary, rule, caveat }) => [summary, rule, ...(caveat ? [caveat] : [])]),
    ...(drop && { trace: traced?.trace }),
    detail: {
      hints: [
        `kubemend never loosens a policy. Have its owner allow the DNS pods ${listOf(needs)}, or leave ${dns.namespace} out of it.`,
        "To see what else it stops, trace a flow:",
        code("kubemend trace pod/NAMESPACE/NAME service/NAMESPACE/NAME:PORT"),
      ],
    },
  });
}

export const byDesign = (summary: string, about: string[]): NoFault =>
  expected(`${summary} That is taken as intended, since it is not seen to stop the cluster's DNS.`, {
    about,
  });

/** The probes passed nothing, and a policy may account for that. If none denies them, their flows are worth a trace. */
export function* stoppedProbes({
  survey,
  senders,
}: ProbeSetup): Inquiry<{ intended: NoFault[]; flows: Failing[] }> {
  const names = [...survey.pods.keys()];
  const flows = names.flatMap((to, index): Failing[] => {
    const [from, address] = [names[(index + 1) % names.length], survey.pods.get(to)?.address];
    if (!from || !address || from === to) return [];
    return [{ from, to, suspect: to, path: "pod TCP", check: { kind: "tcp", address, bytes: 1 } }];
  });
  const [from, to] = [flows[0]?.from, flows[0]?.to].map((node = "") => {
    const pod = senders.get(node);
    return pod && endOf(pod, survey.pods.get(node)?.address);
  });
  const judged = from && to && (yield* judgeFlow({ from, to, protocol: "tcp", port: ECHO_PORT }));
  if (judged?.verdict === "denied") return { intended: [byDesign(judged.summary, names)], flows: [] };
  return { intended: [], flows: judged?.verdict === "allowed" ? flows : [] };
}
