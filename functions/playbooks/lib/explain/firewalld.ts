import { z } from "zod";
import { firewalldState, type Opening, optionOf, STATES } from "../../../../shared/domain/facts/firewalld.ts";
import { addressOf, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { addressType, familyOf, isWithin, networkOf } from "../../../../shared/domain/ip.ts";
import { type Proof, unproved } from "../../../../shared/domain/proof.ts";
import { openFirewalld } from "../../../../shared/domain/steps/firewalld.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Drop } from "../../../../shared/domain/trace.ts";
import { findCni } from "../../cni/index.ts";
import { firewallCommands } from "../firewall-cmd.ts";
import { nicHolding } from "../links.ts";
import { cannotMeasure, judgeTraffic } from "../network/proofs.ts";
import { findServices } from "../network/service-paths.ts";
import { surveyOf } from "../network/survey.ts";
import { holdsNodes, podRanges } from "../pod-ranges.ts";
import type { Remediation } from "../remediation.ts";
import { isBetweenPods } from "../traffic.ts";
import { type Failing, type ProbeSetup, type Traced, traceAll } from "./flows.ts";

export const FirewalldRepair = z.object({
  steps: z.array(openFirewalld.input).min(1),
  /** The other ends of the flows that failed, and their kinds. */
  peers: z.array(z.string()),
  paths: z.array(z.string()),
});
type FirewalldRepair = z.infer<typeof FirewalldRepair>;

const MOST_RANGES = 16;

/** What a zone stops by default. A rule that someone wrote to deny is not kubemend's to overrule. */
export const isClosedZone = (drop: Drop | null): drop is Drop & { node: string } =>
  Boolean(drop?.closedZone && drop.packet && drop.node && !drop.pod);

const dropsOf = ({ trace }: Traced) => [trace.drop, ...trace.behind].filter(isClosedZone);

/** A packet that its sender's node stops says nothing of the way in. A peer's own packet is not forwarded, and gets there. */
function wayIn(node: string, traces: Traced[], { survey }: ProbeSetup): Failing[] {
  const isSeen = traces.flatMap(dropsOf).some((drop) => drop.node === node && drop.packet?.tunnel);
  const flow = traces.find(({ from, to, path }) => path.startsWith("pod ") && [from, to].includes(node));
  const address = survey.pods.get(node)?.address;
  if (isSeen || !flow || !address) return [];
  const from = flow.from === node ? flow.to : flow.from;
  return [{ from, to: node, suspect: node, path: "node TCP", check: { kind: "tcp", address, bytes: 1 } }];
}

/** Every closed zone on the way of these flows, on the nodes where one has stopped them. */
export function* closedZones(traces: Traced[], setup: ProbeSetup): Inquiry<(Drop & { node: string })[]> {
  const drops = traces.flatMap(dropsOf);
  const names = [...new Set(drops.map(({ node }) => node))];
  const inbound = yield* traceAll(
    names.flatMap((node) => wayIn(node, traces, setup)),
    setup,
  );
  const more = inbound.flatMap((one) =>
    dropsOf(one).filter(({ node, packet }) => node === one.to && packet?.tunnel),
  );
  return [...drops, ...more];
}

const single = (address: string) => `${address}/${familyOf(address) === "IPv6" ? 128 : 32}`;

/** Where the other nodes are: in the node's own subnet, or each at its address. Empty if the packet is from none of them. */
function* nodeRanges(node: string, { source, destination, tunnel }: NonNullable<Drop["packet"]>) {
  const cluster = yield* readList(nodes());
  // The API server calls kubelets, and may run on no node.
  const servers = tunnel ? [] : ((yield* findServices(cluster)).api?.endpoints ?? []);
  const others = [
    ...cluster.flatMap((one) => addressOf(one, familyOf(source)) ?? []),
    ...servers.map(({ address }) => address),
  ].filter((address) => address !== destination && familyOf(address) === familyOf(source));
  if (!others.some((address) => isWithin(source, address))) return [];
  // A public subnet is shared with strangers.
  const nic = addressType(destination) === "unicast" ? undefined : yield* nicHolding(node, destination);
  const subnet = nic && networkOf(nic.cidr);
  return [
    ...new Set(others.map((address) => (subnet && isWithin(address, subnet) ? subnet : single(address)))),
  ];
}

/** What admits the packet and little else, or why that cannot be told. */
function* openingsFor({ node, packet, closedZone }: Drop & { node: string }): Inquiry<Opening[] | string> {
  if (!packet || !closedZone) return "No zone has stopped the packet";
  const { protocol, port, source } = packet;
  const ranges = (yield* podRanges(yield* findCni())).filter((range) => familyOf(range) === familyOf(source));
  const isFromPod = ranges.some((range) => isWithin(source, range));
  if (isFromPod && (yield* holdsNodes(ranges))) return "The pods' range has nodes in it";
  const isForwarded = closedZone.hook === "forward";
  const sources = isFromPod ? ranges : isForwarded ? [] : yield* nodeRanges(node, packet);
  if (sources.length === 0)
    return `${source} is not known as the address of a pod${isForwarded ? "" : ", a node or the API server"}`;
  if (sources.length > MOST_RANGES) return `It would take more than ${MOST_RANGES} rules`;
  if (isForwarded) return sources.map((range) => ({ zone: "trusted", source: range }));
  const zone = closedZone.name;
  if (!zone) return "The zone is not known";
  if (protocol !== "tcp" && protocol !== "udp") return "It opens only ports of TCP and UDP";
  return sources.map((range) => ({ zone, port: { number: port, protocol }, source: range }));
}

function* stepOn(node: string, drops: (Drop & { node: string })[]) {
  const wanted = yield* all(drops.filter((drop) => drop.node === node).map(openingsFor));
  const refusal = wanted.find((some) => typeof some === "string");
  if (refusal) return refusal;
  const byOption = new Map(
    wanted
      .flatMap((some) => (typeof some === "string" ? [] : some))
      .map((one) => [`${one.zone} ${optionOf(one)}`, one]),
  );
  const openings = [...byOption].sort(([a], [b]) => a.localeCompare(b)).map(([, opening]) => opening);
  const found = yield* need(firewalldState({ node, openings }));
  if (found.some((one) => STATES.some((state) => one[state] === "elsewhere")))
    return `Someone has put the pods' range in another zone on ${node}`;
  const changes = openings
    .map((opening, index) => ({ opening, states: STATES.filter((state) => found[index]?.[state] === "no") }))
    .filter(({ states }) => states.length > 0);
  return changes.some(({ states }) => states.includes("runtime"))
    ? { node, changes }
    : `What it would add is set on ${node} already`;
}

/** The repair, or why there is none. */
export function* repairOf(
  drops: (Drop & { node: string })[],
  traces: Traced[],
): Inquiry<FirewalldRepair | string> {
  const names = [...new Set(drops.map(({ node }) => node))].sort();
  const steps = yield* orElse(all(names.map((node) => stepOn(node, drops))), (lack) => lack);
  if ("reason" in steps) return `kubemend cannot make this change. ${steps.reason}.`;
  const refusal = steps.find((step) => typeof step === "string");
  if (refusal) return `kubemend makes no change. ${refusal}.`;
  const ends = traces.flatMap(({ from, to, path }) => (/^(pod|node) /.test(path) ? [from, to] : from));
  return {
    steps: steps.filter((step) => typeof step !== "string"),
    peers: [...new Set(ends)].filter((node) => !names.includes(node)).sort(),
    paths: [...new Set(traces.map(({ path }) => path))].sort(),
  };
}

export function firewalldPlan({ steps }: FirewalldRepair): Omit<Remediation, "permanentFix"> {
  const openings = steps.flatMap(({ changes }) => changes.map(({ opening }) => opening));
  return {
    steps: steps.map(openFirewalld),
    instructions: steps.flatMap(({ node, changes }) => [`On ${node}:`, firewallCommands(changes)]),
    cautions: [
      ...(openings.some(({ port }) => !port)
        ? [
            "A trusted range is forwarded, and also reaches every port of the node, as it does without firewalld.",
          ]
        : []),
      ...(openings.some(({ source }) => source === single(source.split("/")[0] ?? ""))
        ? [
            "Some nodes are admitted by their addresses, so a node that joins later may need a rule of its own.",
          ]
        : []),
      "Nodes that were not examined may need the same.",
    ],
  };
}

/** A command in a probe pod comes by the kubelet's port, so sending from a node proves that port too. */
export function* firewalldProof({ steps, peers, paths }: FirewalldRepair): Inquiry<Proof> {
  const names = steps.map(({ node }) => node);
  const services = paths.some((path) => /^(Service|DNS)/.test(path));
  const found = yield* surveyOf([...names, ...peers], { services });
  const results = found.everyResult.filter((result) =>
    isBetweenPods(result)
      ? names.includes(result.from) || names.includes(result.to)
      : paths.includes(result.path),
  );
  const isBlind = found.lacks.size > 0 || found.stopped.pods || found.stopped.dns;
  if (results.length === 0 || (isBlind && results.every(({ works }) => works))) return cannotMeasure(found);
  // A survey leaves out a node that is not Ready.
  const missing = names.filter((name) => !results.some(({ from }) => from === name));
  if (missing.length > 0) return unproved(`No traffic could be sent from ${listOf(missing)}`);
  return judgeTraffic(results, `The pods' traffic passes firewalld on ${listOf(names)}, both ways`);
}
