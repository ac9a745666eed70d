import { z } from "zod";
import { deviceManager } from "../../../../shared/domain/facts/kernel.ts";
import { addressOf } from "../../../../shared/domain/facts/nodes.ts";
import { ping } from "../../../../shared/domain/facts/traffic.ts";
import { fault, healthy, type Verdict } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, read } from "../../../../shared/domain/inquiry.ts";
import { Family } from "../../../../shared/domain/ip.ts";
import { type Context, forEach } from "../../../../shared/domain/playbook.ts";
import { disproved, type Proof, unproved } from "../../../../shared/domain/proof.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { unlessReplayed } from "../gaps.ts";
import { nameOf, subjectFor, workingNodes } from "../nodes.ts";
import { readingAfter, settleSettings } from "../readings.ts";
import { directionsOf, endsOf, scopeOf } from "./pairs.ts";
import { Restart, restartOf } from "./restart.ts";
import { agentOn, findVxlan } from "./running-cni.ts";
import { surveyOf } from "./survey.ts";
import {
  type DeadTunnels,
  deadTunnels,
  describeFlaws,
  type Flaws,
  flawsOf,
  hasOwnMac,
} from "./tunnel-flaws.ts";

export const ABOVE_THE_OVERLAY = ["services", "dns", "symptom"];

/** Felix checks its device every 10 s. */
export const DriftSettings = settleSettings("12s");
type DriftContext = Context<z.infer<typeof DriftSettings>>;

export const Drift = z.object({
  node: z.string(),
  peers: z.array(z.string()),
  restart: Restart,
  family: Family.default("IPv4"),
});
type Drift = z.infer<typeof Drift>;

/** The flaws of a node that matter to a dead pair, if they are still there after `settle`. */
export function* lastingFlaws(
  node: string,
  tunnels: DeadTunnels,
  settleMs: number,
  matters: (flaws: Flaws) => boolean,
): Inquiry<Flaws | "mended" | undefined> {
  const deadPeers = endsOf(tunnels.pairs.filter(({ ends }) => ends.includes(node)));
  // Where a peer's own device differs from its record, the record is no measure for this node.
  const theirs = yield* all(deadPeers.map((peer) => flawsOf(peer, tunnels)));
  const soundPeers = deadPeers.filter(
    (peer, index) => theirs[index]?.device.length === 0 && hasOwnMac(peer, tunnels),
  );
  const narrowed = ({ device, peers }: Flaws) => ({
    device,
    peers: new Map([...peers].filter(([peer]) => soundPeers.includes(peer))),
  });
  if (!matters(narrowed(yield* flawsOf(node, tunnels)))) return undefined;
  const flaws = narrowed(yield* flawsOf(node, tunnels, readingAfter(settleMs)));
  return matters(flaws) ? flaws : "mended";
}

export function* driftOn(node: string, { cni, survey }: DeadTunnels, flaws: Flaws): Inquiry<Drift> {
  const peers =
    flaws.peers.size > 0 ? [...flaws.peers.keys()] : [...survey.pods.keys()].filter((peer) => peer !== node);
  return {
    node,
    peers,
    family: survey.family,
    restart: yield* restartOf(yield* agentOn(cni, node), cni.name, node),
  };
}

/** Fails while the node differs from the records. */
export function* remainingFlaws({ node, peers, family }: Drift): Inquiry<Proof | undefined> {
  const vxlan = yield* findVxlan(family, yield* workingNodes([node]));
  const record = vxlan?.records.get(node);
  if (!vxlan || !record) return unproved(`The cluster has no record of the tunnel of ${node} yet`);
  const survey = yield* surveyOf([node, ...peers], { services: false, pods: false, family });
  const [flaw] = describeFlaws(node, record.device, yield* flawsOf(node, { ...vxlan, survey }));
  return flaw ? disproved(flaw) : undefined;
}

/**
 * A network service that manages the device, or a wrongly published address, causes the same drift, and a restart
 * cures neither. Their playbooks come first, but only if they get their evidence. Without it this one is unsure too.
 */
function* needDeeperEvidence(node: string, { cni, records, pairs, survey }: DeadTunnels): Inquiry<void> {
  const pings = pairs.flatMap(directionsOf).flatMap(({ from, to }) => {
    const peer = survey.nodes.find((one) => nameOf(one) === to);
    const [published, own] = peer ? [cni.publishedAddress?.(peer), addressOf(peer, "IPv4")] : [];
    return published && own && published !== own
      ? [published, own].map((to) => ping({ from: { node: from }, to }))
      : [];
  });
  const device = records.get(node)?.device ?? "";
  if (!cni.distribution.noShell) yield* unlessReplayed(read(deviceManager({ node, device })));
  yield* all(pings.map((fact) => unlessReplayed(read(fact))));
}

export function* findDrift(
  context: DriftContext,
  cause: string,
  part: keyof Flaws,
): Inquiry<Verdict<Drift> | Verdict<Drift>[]> {
  const tunnels = yield* deadTunnels(context);
  if ("verdict" in tunnels) return tunnels;
  return yield* forEach(endsOf(tunnels.pairs), function* (node): Inquiry<Verdict<Drift>> {
    const device = tunnels.records.get(node)?.device ?? "";
    const matters = (flaws: Flaws) => [...flaws[part]].length > 0;
    const flaws = yield* lastingFlaws(node, tunnels, context.settings.settle, matters);
    const what = part === "device" ? `${device} on ${node}` : `The entries of ${node} for its peers`;
    if (flaws === "mended") return healthy(`${what} had drifted, and ${tunnels.cni.name} has mended that`);
    if (!flaws) return healthy(`${what}: no drift from the cluster's records`);
    yield* needDeeperEvidence(node, tunnels);
    return fault(cause, {
      ...scopeOf(tunnels.survey, node),
      subject: subjectFor(context, tunnels.survey.nodes, [node]),
      summary:
        part === "device"
          ? `${what} is out of step with the cluster's records: ${flaws.device[0]}`
          : `${node} has wrong or missing tunnel entries for ${listOf([...flaws.peers.keys()])}`,
      evidence: describeFlaws(node, device, flaws),
      detail: yield* driftOn(node, tunnels, flaws),
    });
  });
}
