import {
  calicoAddresses,
  calicoNodeSet,
  ipPools,
  usesVxlan,
} from "../../../../shared/domain/facts/calico.ts";
import {
  addresses,
  isFlowBased,
  isUp,
  links,
  type Route,
  routes,
} from "../../../../shared/domain/facts/network.ts";
import { isReady } from "../../../../shared/domain/facts/nodes.ts";
import { PING_BYTES } from "../../../../shared/domain/facts/traffic.ts";
import { daemonSets } from "../../../../shared/domain/facts/workloads.ts";
import type { Fault } from "../../../../shared/domain/finding.ts";
import {
  all,
  type Inquiry,
  MissingEvidence,
  need,
  orElse,
  readList,
} from "../../../../shared/domain/inquiry.ts";
import { routeFinder } from "../../../../shared/domain/ip.ts";
import { pickNodes } from "../../../../shared/domain/pick-nodes.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { disproved, type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { count, listOf, sentence } from "../../../../shared/domain/text.ts";
import { MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { DEVICE, reasonFor, type Switch, vxlanSwitches } from "../../cni/calico/vxlan-switch.ts";
import { isStopped, type Stopped } from "../../lib/control.ts";
import { describeDead, podPaths } from "../../lib/pod-traffic.ts";
import { unfinishedRollout } from "../../lib/rollout.ts";
import { type Attempt, asPaths, send } from "../../lib/traffic.ts";
import { type Block, blocksIn } from "./blocks.ts";
import type { Detail } from "./detail.ts";

const rollsPods = ({ changes }: Detail) => changes.some((change) => change.rollsPods);

export function proofTimeMs({ detail }: Fault<Detail>): number {
  return 2 * MINUTE + (rollsPods(detail) ? detail.nodeCount * MINUTE : 0);
}

/** What is still wrong with one node's tunnel, if anything. */
function* flawOn(
  { name, node }: Switch,
  blocks: Block[],
  peers: Map<string, Switch>,
): Inquiry<string | undefined> {
  const device = (yield* need(links({ node: name }))).find(({ ifname }) => ifname === DEVICE);
  if (!device) return `${name} has no ${DEVICE} yet`;
  if (!isUp(device)) return `${DEVICE} is down on ${name}`;
  if (isFlowBased(device)) return undefined;

  const [held, table] = yield* all([need(addresses({ node: name })), need(routes({ node: name }))]);
  const { vxlanTunnel } = calicoAddresses(node);
  const own = held.find(({ ifname }) => ifname === DEVICE)?.addr_info ?? [];
  if (vxlanTunnel && !own.some(({ local }) => local === vxlanTunnel)) {
    return `${DEVICE} on ${name} does not hold its tunnel address ${vxlanTunnel}`;
  }

  const routeFor = routeFinder(table);
  const reaches = (route: Route | undefined, { node: owner, pool }: Block) => {
    const peer = peers.get(owner);
    const direct = pool.spec.vxlanMode === "CrossSubnet" && peer && calicoAddresses(peer.node).address;
    return route?.dev === DEVICE || (direct && route?.dst !== "default" && route?.gateway === direct);
  };
  const stray = blocks.find(
    (block) => block.node !== name && peers.has(block.node) && !reaches(routeFor(block.cidr), block),
  );
  return stray && `${name} does not route ${stray.cidr} to ${stray.node}`;
}

/** The nodes' own pings between their tunnel addresses take the same tunnel, and no policy for pods applies to them. */
function* proveWithoutPods(tested: Switch[], stopped: Stopped): Inquiry<Proof> {
  const sent = tested.map(({ name: from }) => {
    const attempts = tested.flatMap(({ name: to, node }): Attempt[] => {
      const address = calicoAddresses(node).vxlanTunnel;
      return address && to !== from
        ? [{ to, path: "tunnel ICMP", check: { kind: "icmp", address, bytes: PING_BYTES } }]
        : [];
    });
    return orElse(send(from, "host", attempts), () => []);
  });
  const paths = asPaths((yield* all(sent)).flat());
  const policy = `${sentence(stopped.reason)} ${stopped.remedy}`;
  if (paths.filter(({ works }) => works).length < tested.length * (tested.length - 1))
    return unproved(`${DEVICE} and its routes are back. ${policy}`, { paths });
  const there = listOf(tested.map(({ name }) => name).toSorted());
  return proved(`${there} reach each other's tunnel addresses again, in both directions`, {
    paths,
    evidence: [`Traffic between pods could not be tried. ${policy}`],
  });
}

/** The setting on every node; then the device, the routes and pod traffic on a few. */
export function* proveRepair({ detail }: Fault<Detail>, input: DiagnosisInput): Inquiry<Proof> {
  const rollout = rollsPods(detail) && unfinishedRollout(calicoNodeSet(yield* readList(daemonSets())));
  if (rollout) return rollout;

  const [switches, pools] = yield* all([vxlanSwitches(), readList(ipPools())]);
  const off = switches.find(({ enabled }) => enabled === false);
  if (off)
    return disproved(`Felix has VXLAN off on ${off.name} after the change: ${reasonFor(off)}`, {
      final: true,
    });

  // A node whose calico-node is not ready is tested only when there are not two better ones.
  const up = switches.filter(({ node }) => isReady(node));
  const settled = up.filter(({ ready }) => ready);
  const enough = settled.length >= 2 && settled.some(({ name }) => detail.witnesses.includes(name));
  const peers = new Map((enough ? settled : up).map((one) => [one.name, one]));
  const repaired = detail.witnesses.filter((name) => peers.has(name));
  const names = pickNodes([...repaired, ...input.nodes.filter((name) => peers.has(name)), ...peers.keys()], {
    most: 3,
  });
  if (repaired.length === 0 || names.length < 2) {
    return unproved(`Waiting for ${listOf(detail.witnesses)} and one other node to be Ready`);
  }

  const tested = switches.filter(({ name }) => names.includes(name));
  const { blocks } = yield* blocksIn(
    pools.filter(usesVxlan),
    switches.map(({ node }) => node),
  );
  const flaw = (yield* all(tested.map((one) => flawOn(one, blocks, peers)))).find(Boolean);
  // While Felix may not be running, a failure says nothing about the repair.
  const failure = enough ? disproved : unproved;
  if (flaw) return failure(flaw, { retryInMs: SECOND });

  const paths = yield* orElse(podPaths(names), (lack) => lack);
  if ("reason" in paths) {
    if (!isStopped(paths)) throw new MissingEvidence(paths);
    return yield* proveWithoutPods(tested, paths);
  }
  const dead = describeDead(paths);
  if (dead) return failure(`${DEVICE} and its routes are back, but pods get no answer: ${dead}`, { paths });

  const there = listOf(names.toSorted());
  return proved(`Pods on ${there} reach each other again, in both directions`, {
    paths,
    evidence: [
      `Felix has VXLAN on, on all ${count(switches.length, "node")}.`,
      `On ${there}, ${DEVICE} is up with its tunnel address, and the other nodes' pods are routed to those nodes.`,
    ],
  });
}
