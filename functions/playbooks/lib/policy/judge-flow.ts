import type { Evidence } from "../../../../shared/domain/evidence.ts";
import {
  calicoPolicies,
  calicoTiers,
  kubernetesPolicies,
} from "../../../../shared/domain/facts/network-policy.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import { type End, readEndpoint } from "./endpoint.ts";
import { type Direction, fromCalico, fromKubernetes, type PolicyName, titleOf } from "./policy.ts";
import type { Packet } from "./rule.ts";
import { type Crossing, type Denial, fatesOf } from "./tiers.ts";
import { unmodelled } from "./unmodelled.ts";

/** `to` is the endpoint after a Service's translation. ICMP means an echo request. */
export interface Flow extends Pick<Packet, "protocol" | "port"> {
  from: End;
  to: End;
}

interface Denied {
  verdict: "denied";
  summary: string;
  direction: Direction;
  /** The one with the rule that denies, or all that select the pod. */
  policies: PolicyName[];
  rule: string;
  /** Set if a policy that could not be read might overrule these. */
  caveat?: string;
}

export type PolicyVerdict = Denied | { verdict: "allowed" | "unknown"; summary: string };

const ALLOWED: PolicyVerdict = { verdict: "allowed", summary: "No network policy denies this flow." };

const unknown = (why: string): PolicyVerdict => ({
  verdict: "unknown",
  summary: `Whether the network policies allow this flow is not known. ${sentence(why)}`,
});

const itemsOf = <T>(list: Evidence<T[]>) => (list.state === "present" ? list.value : []);

function denied({ policies, rule, tier }: Denial, { packet, direction, workload }: Crossing): Denied {
  const titles = listOf(policies.map(titleOf));
  const service = [packet.protocol.toUpperCase(), packet.port ?? []].flat().join(" ");
  const [way, other] = direction === "egress" ? ["to", packet.to] : ["from", packet.from];
  const flow = `${service} ${way} ${other.workload?.name ?? other.address}`;
  const inTier = tier === "default" ? "" : ` in the tier ${tier}`;
  const words = rule
    ? {
        summary: `${titles} denies ${workload.name} the ${direction} of ${flow}.`,
        rule: `${titles}${inTier}, spec.${direction}[${rule.index}]: ${JSON.stringify(rule.spec)}`,
      }
    : {
        summary: `${workload.name} is selected by ${titles}, where no ${direction} rule allows ${flow}.`,
        rule: `${titles}${inTier}: no ${direction} rule allows ${flow}`,
      };
  return { verdict: "denied", direction, policies, ...words };
}

function* judgeCrossing(crossing: Crossing): Inquiry<PolicyVerdict> {
  const { namespace } = crossing.workload;
  const [own, local, global, tiers] = yield* all([
    attempt(kubernetesPolicies({ namespace })),
    attempt(calicoPolicies({ namespace })),
    attempt(calicoPolicies({})),
    attempt(calicoTiers()),
  ]);
  if (own.state === "failed") return unknown(own.reason);
  const policies = [...itemsOf(own).map(fromKubernetes), ...[local, global].flatMap(itemsOf).map(fromCalico)];
  const { mayPass, denial, doubt = "" } = fatesOf(policies, itemsOf(tiers), crossing);
  const [unread] = [local, global].flatMap((list) => (list.state === "failed" ? list.reason : []));
  if (!denial) return unread ? unknown(unread) : ALLOWED;
  if (mayPass) return unknown(doubt);
  if (crossing.packet.protocol === "icmp" && global.state === "absent") {
    return unknown("Kubernetes leaves it to the CNI whether a NetworkPolicy stops ICMP");
  }
  return { ...denied(denial, crossing), ...(unread && { caveat: mightOverrule(unread) }) };
}

const mightOverrule = (reason: string) =>
  `A policy that could not be read might overrule this. ${sentence(reason)}`;

function crossingsOf(packet: Packet): Crossing[] {
  const { from, to } = packet;
  // No policy keeps a pod from itself, or from being reached by its own node.
  if (from.workload && from.workload.name === to.workload?.name) return [];
  const fromOwnNode = !from.workload && from.node !== undefined && from.node === to.node;
  const crossings: Crossing[] = [];
  if (from.workload) crossings.push({ packet, direction: "egress", workload: from.workload });
  if (to.workload && !fromOwnNode) crossings.push({ packet, direction: "ingress", workload: to.workload });
  return crossings;
}

/** What the policies ask for. Whether the CNI enforces them, only a packet can show. `only` judges one end. */
export function* judgeFlow(flow: Flow, only?: Direction): Inquiry<PolicyVerdict> {
  const [from, to] = yield* all([readEndpoint(flow.from), readEndpoint(flow.to)]);
  const crossings = crossingsOf({ ...flow, from, to }).filter(({ direction }) => !only || direction === only);
  const [verdicts, { found, unread }] = yield* all([
    all(crossings.map(judgeCrossing)),
    unmodelled([...new Set(crossings.map(({ workload }) => workload.namespace))]),
  ]);
  const denial = verdicts.find((one) => one.verdict === "denied");
  if (found.length > 0) {
    const otherwise = denial ? ` Apart from that: ${denial.summary}` : "";
    return unknown(`The cluster has ${listOf(found, 3)}, which kubemend does not evaluate.${otherwise}`);
  }
  const [lack] = unread;
  if (denial) return lack ? { caveat: mightOverrule(lack), ...denial } : denial;
  return verdicts.find(({ verdict }) => verdict === "unknown") ?? (lack ? unknown(lack) : ALLOWED);
}
