import { stringify } from "yaml";
import { advise, code } from "../../../shared/domain/advice.ts";
import { type FailedEvidence, failed } from "../../../shared/domain/evidence.ts";
import { podPlacement } from "../../../shared/domain/facts/ipip.ts";
import { networkPolicies, type ServiceRoute } from "../../../shared/domain/facts/services.ts";
import { addressIn, controlPod, PING_BYTES, PROBE_LABELS } from "../../../shared/domain/facts/traffic.ts";
import { type NoFault, unsure } from "../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { Family, familyOf } from "../../../shared/domain/ip.ts";
import { listOf } from "../../../shared/domain/text.ts";
import { unlessReplayed } from "./gaps.ts";
import { type Attempt, isBetweenPods, isUnanswered, type Path, send, type TrafficResult } from "./traffic.ts";

// Silence counts against the network only if the probes could have passed on a healthy one. A policy treats all
// probe pods alike, so one reply of a kind, anywhere, shows that it admits that kind.

const MOST_NODES = 3;
const SMALL = { icmp: "pod ICMP", tcp: "pod TCP", udp: "pod UDP" } as const;

export interface Flow {
  kind: keyof typeof SMALL;
  family: Family;
}

/** Missing evidence, with the policy that would admit the probes. */
export interface Stopped extends FailedEvidence {
  policy: string;
}

export const isStopped = (lack: FailedEvidence): lack is Stopped => "policy" in lack;

export const ADMIT_PROBES = "Apply this policy, or allow the same in the policy that comes first:";

export function unsureOfPolicy(stopped: Stopped): NoFault {
  return unsure(stopped.reason, ADMIT_PROBES, advise({ instructions: [code(stopped.policy)] }));
}

function policyFor(namespace: string) {
  const podSelector = { matchLabels: PROBE_LABELS };
  const ports = [
    { protocol: "UDP", port: 53 },
    ...[53, 443, 6443].map((port) => ({ protocol: "TCP", port })),
  ];
  return {
    apiVersion: "networking.k8s.io/v1",
    kind: "NetworkPolicy",
    metadata: { name: "kubemend-probes", namespace },
    spec: {
      podSelector,
      policyTypes: ["Ingress", "Egress"],
      ingress: [{ from: [{ podSelector }] }],
      egress: [{ to: [{ podSelector }] }, { ports }],
    },
  };
}

/** The policies that may apply to the probe pods, in words. One that cannot be read may apply too. */
export function* possiblePolicies(): Inquiry<string | undefined> {
  const names = yield* orElse(readList(networkPolicies()), ({ reason, unrecorded }) =>
    unrecorded ? [] : [`a network policy that kubemend cannot see (${reason})`],
  );
  return listOf(names) || undefined;
}

function* stoppedBy(policies: string, seen: string): Inquiry<Stopped> {
  const policy = policyFor((yield* need(podPlacement())).namespace);
  return {
    // A proof has no place for a block of code, so the remedy has the policy on one line.
    ...failed(`${seen}, so they may be stopped by ${policies}`, `${ADMIT_PROBES} ${JSON.stringify(policy)}`),
    policy: stringify(policy, { aliasDuplicateObjects: false }).trimEnd(),
  };
}

/** The results of a control: none if it cannot be made, and undefined in the replay of a time before controls. */
const tryControl = (control: Inquiry<TrafficResult[]>) => orElse(unlessReplayed(control), () => []);

const isOf = ({ kind, family }: Flow, { check }: Attempt) =>
  check.kind === kind && familyOf(check.address) === family;

function* withinNode(node: string, flows: readonly Flow[]): Inquiry<TrafficResult[]> {
  const second = yield* need(controlPod({ node }));
  const attempts = flows.flatMap(({ kind, family }): Attempt[] => {
    const address = addressIn(second, family);
    return address ? [{ to: node, path: SMALL[kind], check: { kind, address, bytes: PING_BYTES } }] : [];
  });
  return yield* send(node, "pod", attempts);
}

/** Of flows that pass between none of these nodes, those that a policy may stop: they fail within a node too. */
export function* stoppedFlows(
  nodes: readonly string[],
  flows: readonly Flow[],
): Inquiry<{ flows: Flow[]; stopped: Stopped } | undefined> {
  const policies = flows.length > 0 && (yield* possiblePolicies());
  if (!policies) return undefined;
  const tried = nodes.toSorted().slice(0, MOST_NODES);
  const controls = yield* all(tried.map((node) => tryControl(withinNode(node, flows))));
  if (controls.includes(undefined)) return undefined;
  const results = controls.flatMap((control) => control ?? []);
  const failing = flows.filter((flow) => !results.some((result) => result.works && isOf(flow, result)));
  if (failing.length === 0) return undefined;
  const kinds = listOf([...new Set(failing.map(({ kind }) => kind.toUpperCase()))]);
  const within =
    results.length > 0 ? "even within one node" : "between nodes, and could not be tried within one";
  return { flows: failing, stopped: yield* stoppedBy(policies, `The probe pods pass no ${kinds} ${within}`) };
}

/** Results that say nothing about the network, and why. */
export interface Voided {
  results: TrafficResult[];
  stopped: Stopped;
}

export function* voidedBetweenPods(results: readonly TrafficResult[]): Inquiry<Voided | undefined> {
  const own = results.filter(isBetweenPods);
  const silent = Family.options
    .flatMap((family) => (["icmp", "tcp", "udp"] as const).map((kind) => ({ kind, family })))
    .filter((flow) => {
      const tried = own.filter((result) => isOf(flow, result));
      return tried.length > 0 && tried.every(({ works }) => !works);
    });
  const found = yield* stoppedFlows([...new Set(own.map(({ from }) => from))], silent);
  if (!found) return undefined;
  return { ...found, results: own.filter((result) => found.flows.some((flow) => isOf(flow, result))) };
}

/** No policy keeps a node from its own pods, so a resolver that answers its node and no probe pod is alive. */
export function* voidedLookUps(
  results: readonly TrafficResult[],
  dns?: ServiceRoute,
): Inquiry<Voided | undefined> {
  const on = (path: Path) => results.filter((result) => result.path === path);
  const isSilent = (path: Path) => on(path).length > 0 && on(path).every(isUnanswered);
  const silent = (["DNS pod UDP", "DNS Service TCP", "DNS cache UDP"] as const).filter(isSilent);
  const policies = silent.length > 0 && (yield* possiblePolicies());
  if (!policies) return undefined;

  function* answersItsNode(path: Path): Inquiry<Path[]> {
    const [asker] = on(path);
    const controls = on(path)
      .filter(({ from }) => from === asker?.from)
      .map((query) => {
        const home = dns?.endpoints.find(({ address }) => address === query.check.address)?.node;
        return tryControl(send(home ?? query.from, "host", [query]));
      });
    const alive = (control?: TrafficResult[]) =>
      control && (control.length === 0 || !control.every(isUnanswered));
    return (yield* all(controls)).some(alive) ? [path] : [];
  }
  const paths = (yield* all(silent.map(answersItsNode))).flat();
  if (paths.length === 0) return undefined;
  // The Service leads to those same pods.
  if (paths.includes("DNS pod UDP")) paths.push("DNS Service UDP", "DNS Service TCP");
  return {
    results: results.filter((result) => paths.includes(result.path) && isUnanswered(result)),
    stopped: yield* stoppedBy(policies, "The probe pods get no answer from DNS"),
  };
}
