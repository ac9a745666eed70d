import { links } from "../../../../shared/domain/facts/network.ts";
import { addressOf, isControlPlane, type Node, nodeRef } from "../../../../shared/domain/facts/nodes.ts";
import { PING_BYTES } from "../../../../shared/domain/facts/traffic.ts";
import { type Fault, fault } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need, orElse } from "../../../../shared/domain/inquiry.ts";
import { sentence } from "../../../../shared/domain/text.ts";
import { findCni } from "../../cni/index.ts";
import { firewallCommands } from "../firewall-cmd.ts";
import { KUBELET_PORT } from "../network/node-paths.ts";
import { nameOf } from "../nodes.ts";
import { holdsNodes, podRanges } from "../pod-ranges.ts";
import { addressesOf } from "../trace/ends.ts";
import { type Attempt, asPaths, send, type TrafficResult } from "../traffic.ts";
import type { Failing, ProbeSetup, Traced } from "./flows.ts";
import { type TracedDetail, unnamed } from "./verdicts.ts";

/** A node that starts pods, and whose kubelet cannot be reached to run a command in them. */
export interface UnreachableKubelet {
  node: Node;
  reason: string;
  /** What a peer, and its probe pod, sent to it. */
  results: TrafficResult[];
  flows: Failing[];
}

function* unreachableKubelet(node: Node, { survey, senders }: ProbeSetup): Inquiry<UnreachableKubelet[]> {
  const [to, address] = [nameOf(node), addressOf(node)];
  const [lack, pod] = [survey.lacks.get(to), senders.get(to)];
  const rank = (one: Node) => Number(survey.lacks.has(nameOf(one))) * 2 + Number(!isControlPlane(one));
  const [peer] = survey.nodes.filter((one) => one !== node).toSorted((a, b) => rank(a) - rank(b));
  if (!lack?.transient || !pod || !peer || !address) return [];
  // Workers may be kept from each other's kubelets by design, so their word alone is not enough.
  if (!isControlPlane(peer) && !lack.reason.includes(`:${KUBELET_PORT}`)) return [];

  const from = nameOf(peer);
  const ping: Attempt = { to, path: "node ICMP", check: { kind: "icmp", address, bytes: PING_BYTES } };
  const port: Attempt = { to, path: "node TCP", check: { kind: "connect", address, port: KUBELET_PORT } };
  const toPod = addressesOf(pod).map(
    (address): Attempt => ({ to, path: "pod TCP", check: { kind: "tcp", address, bytes: PING_BYTES } }),
  );
  const sent = yield* all([
    send(from, "host", [ping, port]),
    orElse(send(from, "pod", toPod), () => undefined),
  ]);
  const results = sent.flatMap((some) => some ?? []);
  if (!results.some(({ path, works }) => path === port.path && !works)) return [];
  const lost = sent[1]?.filter(({ works }) => !works) ?? toPod;
  const flows = [...lost, port].map((attempt) => ({ ...attempt, from, suspect: to }));
  return [{ node, reason: lack.reason, results, flows }];
}

export function* unreachableKubelets(
  setup: ProbeSetup,
  explained: readonly string[],
): Inquiry<UnreachableKubelet[]> {
  const open = setup.survey.nodes.filter((node) => !explained.includes(nameOf(node)));
  return (yield* all(open.map((node) => orElse(unreachableKubelet(node, setup), () => [])))).flat();
}

/** What is left to say when the node itself could not be looked at. */
export function* seenFromOutside(
  { node, reason, results, flows }: UnreachableKubelet,
  traces: Traced[],
): Inquiry<Fault<TracedDetail>> {
  const [name, peer = ""] = [nameOf(node), flows[0]?.from];
  const podsToo = results.some(({ path, works }) => path === "pod TCP" && !works);
  const [devices, ranges] = yield* all([
    orElse(need(links({ node: peer })), () => []),
    orElse(podRanges(yield* orElse(findCni(), () => undefined)), () => []),
  ]);
  const tunnels = [...new Set(devices.flatMap(({ linkinfo }) => linkinfo?.info_data?.port ?? []))];
  const trusts = podsToo && !(yield* holdsNodes(ranges));
  const openings = [
    { port: { number: KUBELET_PORT, protocol: "tcp" } },
    ...(podsToo ? tunnels : []).map((number) => ({ port: { number, protocol: "udp" } })),
    ...(trusts ? ranges : []).map((source) => ({ zone: "trusted", source })),
  ];
  const isRejected = /no route to host/i.test(reason) && results.some(({ works }) => works);
  return fault("kubelet-port-blocked", {
    subject: nodeRef(node),
    about: [name],
    summary: `A firewall keeps the cluster from the kubelet's port ${KUBELET_PORT} on ${name}${podsToo ? ", and its pods cannot be reached either" : ""}`,
    evidence: [
      `${name} is Ready and starts pods, and ${peer} cannot connect to that port.`,
      ...(isRejected
        ? [
            `${name} answers pings, and a connection gets "no route to host". That is how firewalld rejects by default.`,
          ]
        : []),
      sentence(reason),
    ],
    ...unnamed(traces.filter(({ to, path }) => to === name && path === "node TCP")).notes,
    paths: asPaths(results),
    detail: {
      hints: [
        `Look at the firewall of ${name}, and at its security group. If firewalld runs there, this opens what the cluster needs:`,
        firewallCommands(openings.map((opening) => ({ opening }))),
        "That opens each port to anyone. If other hosts can reach the node, admit only the cluster's, with rich rules.",
        "With nodeAccess.ssh and the right to run scripts, kubemend can name the rule, and repair firewalld.",
      ],
    },
  });
}
