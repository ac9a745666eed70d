import { z } from "zod";
import { Advice, code } from "../../../../shared/domain/advice.ts";
import { TABLES } from "../../../../shared/domain/facts/network.ts";
import { addressIn, Check } from "../../../../shared/domain/facts/traffic.ts";
import { Fix } from "../../../../shared/domain/fix.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { familyOf, routeFinder, withPort } from "../../../../shared/domain/ip.ts";
import type { Subject } from "../../../../shared/domain/target.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { findCni } from "../../cni/index.ts";
import { possiblePolicies } from "../../lib/control.ts";
import { kubectl } from "../../lib/kubectl.ts";
import { isUnanswered, type Path, type TrafficResult } from "../../lib/traffic.ts";
import type { Comparison, Forwarding } from "./compare.ts";
import type { Settings } from "./settings.ts";

export const Detail = z.object({
  instructions: Advice,
  fix: z.array(Fix).optional(),
  /** For each node, something that it reaches and its pod does not. */
  lost: z.array(z.object({ from: z.string(), to: z.string(), check: Check })).optional(),
});
export type Detail = z.infer<typeof Detail>;

/** What is wrong for the pods of one node. Nodes with the same summary share a finding. */
export interface Trouble extends Detail {
  cause: "upstream-dns-down" | "masquerade-off" | "outside-unreachable";
  summary: string;
  evidence: string[];
  subject?: Subject;
}

export interface Judgement {
  trouble?: Trouble;
  warnings: string[];
}

const on = (results: readonly TrafficResult[], path: Path) => results.filter((one) => one.path === path);
const placesOf = (results: readonly TrafficResult[]) => [...new Set(results.map(({ to }) => to))];
/** An error or a refusal has come back from the far end too. */
const cameBack = ({ outcome }: TrafficResult) => outcome !== "silent";
const isResolved = ({ works, outcome }: TrafficResult) => works || outcome === "no-such-name";

/** The places that answer the node, and answer nothing of the same from its pod. */
function onlyFromNode({ fromNode, fromPod }: Comparison): TrafficResult[] {
  const answersNode = ({ check }: TrafficResult) =>
    fromNode.some((one) => one.check === check && !isUnanswered(one));
  const answersPod = ({ to, path }: TrafficResult) =>
    on(fromPod, path).some((one) => one.to === to && !isUnanswered(one));
  return fromPod.filter((result) => answersNode(result) && !answersPod(result));
}

/**
 * Why a resolver that does not answer may never have been meant to. An air-gapped site's resolv.conf often names its
 * router, or an address that it cannot reach.
 */
function* excuseFor({ node, fromNode }: Comparison, address: string): Inquiry<string | undefined> {
  const own = fromNode.filter(({ to }) => to === address);
  if (on(own, "upstream DNS UDP").some(({ outcome }) => outcome === "refused")) return "refuses the port";
  const family = familyOf(address);
  const table = yield* orElse(need(TABLES[family].routes({ node })), () => []);
  if (table.some(({ dst, gateway }) => dst === "default" && gateway === address))
    return "is a node's gateway, and answers no query";
  const route = routeFinder(table, family)(address);
  const isOnLink = route !== undefined && route.dst !== "default" && !route.gateway && !route.type;
  return isOnLink || own.some(cameBack) ? undefined : "does not answer anything";
}

function* upstreamDown(
  seen: Comparison,
  { dns, targets }: Forwarding,
  settings: Settings,
): Inquiry<Judgement> {
  const upstreams = placesOf(on(seen.fromNode, "upstream DNS UDP"));
  const silent = `${upstreams.length > 1 ? "The upstream resolvers" : "The upstream resolver"} ${listOf(upstreams)} ${upstreams.length > 1 ? "do" : "does"} not answer`;
  const excuses = yield* all(upstreams.map((address) => excuseFor(seen, address)));
  if (settings.names.length === 0 && excuses.every(Boolean)) {
    const remedy =
      "If pods need outside names, list one in policy.playbooks.outside.names, and this becomes a fault.";
    return {
      warnings: upstreams.map(
        (address, index) =>
          `The upstream resolver ${address} ${excuses[index]}, as on an air-gapped site. ${remedy}`,
      ),
    };
  }
  const pinged = placesOf(on(seen.fromNode, "upstream ICMP").filter(({ works }) => works));
  const trouble: Trouble = {
    cause: "upstream-dns-down",
    summary: `${silent}, so pods resolve no outside name`,
    evidence: [
      `The cluster's own names resolve, and its DNS forwards others to ${listOf(targets)}.`,
      "The nodes get no answer from there either.",
      ...(pinged.length > 0 ? [`Pings to ${listOf(pinged)} are answered, so look at port 53.`] : []),
    ],
    instructions: [
      `Check that ${listOf(upstreams)} serves DNS, and that no firewall drops UDP 53 from the nodes. On a node:`,
      code(`dig @${upstreams[0]} localhost`),
      `If the address is wrong, correct it in the nodes' resolv.conf or the Corefile, and restart the pods of ${dns.namespace}/${dns.name}.`,
    ],
  };
  return { trouble, warnings: [] };
}

/** `namesFail` shows that the cluster's DNS is cut off as the probe pod is, which no policy for the probes explains. */
function* podsCutOff(seen: Comparison, lost: TrafficResult[], namesFail: boolean): Inquiry<Judgement> {
  const places = listOf(placesOf(lost));
  const symptom = `Nodes reach ${places}, and their pods do not`;
  const policies = namesFail ? undefined : yield* possiblePolicies();
  if (policies) return { warnings: [`Not checked. ${symptom}, which may be meant by ${policies}.`] };

  const [first] = lost;
  const traced = on(lost, "outside target")[0] ?? on(lost, "upstream DNS UDP")[0];
  const family = familyOf(first?.check.address ?? "");
  const address = addressIn(seen.pod, family) ?? seen.pod.address;
  const cni = yield* orElse(findCni(), () => undefined);
  const off = cni?.unmasqueraded && (yield* orElse(cni.unmasqueraded(cni, address), () => undefined));
  const cause = off ? `${symptom}: ${off.setting}` : symptom;
  // Many sites keep pods from the gateway, and from the resolver behind their DNS.
  const reachesAny = seen.fromPod.some(
    (one) => one.path !== "outside name" && familyOf(one.check.address) === family && cameBack(one),
  );
  const matters =
    namesFail ||
    on(lost, "outside target").length > 0 ||
    (off && !reachesAny && on(lost, "upstream DNS UDP").length > 0);
  if (!matters) return { warnings: off ? [`${cause}.`] : [] };

  const evidence = namesFail
    ? ["Outside names do not resolve in pods either, though the cluster's own do."]
    : [];
  const trouble: Trouble = off
    ? {
        cause: "masquerade-off",
        summary: cause,
        subject: off.subject,
        fix: off.atSource,
        evidence: ["Packets leave with the pod's own address, and no reply finds its way back.", ...evidence],
        instructions: [
          ...off.fix,
          "If pods are meant to keep their addresses, give the network routes to the pod ranges instead.",
        ],
      }
    : {
        cause: "outside-unreachable",
        summary: cause,
        evidence,
        lost: traced && [{ from: traced.from, to: traced.to, check: traced.check }],
        instructions: [
          "Look for a missing masquerade rule, or a rule that drops forwarded packets. From a pod on such a node:",
          code(`kubemend trace pod/NAMESPACE/NAME ${traced ? traceTo(traced) : ""}`),
        ],
      };
  return { trouble, warnings: [] };
}

function traceTo({ check }: TrafficResult): string {
  if (!("port" in check)) return check.address;
  return `${withPort(check.address, check.port)} --protocol ${check.kind === "dns-udp" ? "udp" : "tcp"}`;
}

function namesLost(what: string, { dns, targets }: Forwarding): Trouble {
  return {
    cause: "outside-unreachable",
    summary: `Nodes resolve ${what}, and the cluster's DNS does not`,
    evidence: [`The cluster's own names resolve, and its DNS forwards others to ${listOf(targets)}.`],
    instructions: [
      "Read the DNS pods' logs. Then look at the policies that select them, and at the resolv.conf that they started with.",
      code(kubectl("-n", dns.namespace, "logs", "-l", "k8s-app=kube-dns")),
    ],
  };
}

function podsRefused(upstreams: string[]): Trouble {
  return {
    cause: "outside-unreachable",
    summary: `The upstream resolver ${listOf(upstreams)} answers the nodes, and gives their pods an error for the same queries`,
    evidence: ["Outside names do not resolve in pods, though the cluster's own do."],
    instructions: [
      "Read the resolver's log. If it refuses them, add the pods' range to the clients that it allows, or masquerade their traffic to it.",
    ],
  };
}

export function* judge(
  seen: Comparison,
  forwarding: Forwarding | undefined,
  settings: Settings,
): Inquiry<Judgement> {
  const queries = on(seen.fromNode, "upstream DNS UDP");
  const failing = on(seen.fromPod, "outside name").filter((one) => !isResolved(one));
  if (forwarding && failing.length > 0 && queries.length > 0 && queries.every(isUnanswered))
    return yield* upstreamDown(seen, forwarding, settings);

  const nodeResolves = (name: string) =>
    queries.some((one) => "name" in one.check && one.check.name === name && isResolved(one));
  const lostNames = placesOf(failing).filter(nodeResolves);
  const lost = onlyFromNode(seen);
  const cutOff = on(lost, "upstream DNS UDP").length > 0 && lostNames.length > 0;
  const addresses = lost.length > 0 ? yield* podsCutOff(seen, lost, cutOff) : { warnings: [] };
  if (addresses.trouble) return addresses;

  const refused = on(seen.fromPod, "upstream DNS UDP").filter(
    ({ outcome, check }) =>
      outcome === "server-error" && queries.some((one) => one.check === check && isResolved(one)),
  );
  if (lostNames.length > 0 && refused.length > 0)
    return { ...addresses, trouble: podsRefused(placesOf(refused)) };

  const wanted = lostNames.filter((name) => settings.names.includes(name));
  // A Corefile that was not seen may forward nothing, by design.
  if (forwarding && (wanted.length > 0 || (lostNames.length > 0 && !forwarding.assumed)))
    return { ...addresses, trouble: namesLost(listOf(wanted) || "outside names", forwarding) };

  const idle = placesOf(queries).filter((to) => queries.every((one) => one.to !== to || isUnanswered(one)));
  const unknown = placesOf(on(seen.fromPod, "outside name").filter(({ works }) => !works));
  const unreached = placesOf(on(seen.fromNode, "outside target").filter(({ works }) => !works));
  return {
    warnings: [
      ...addresses.warnings,
      ...idle.map((address) => `The upstream resolver ${address} does not answer.`),
      ...unknown.flatMap((name) =>
        settings.names.includes(name) ? `${name} does not resolve in pods.` : [],
      ),
      ...unreached.map(
        (target) => `Not checked. ${target} does not answer the nodes, so their pods cannot be compared.`,
      ),
    ],
  };
}
