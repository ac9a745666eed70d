import {
  type Heartbeat,
  heartbeats,
  KUBELET_SILENCE_MS,
  NODE_LEASES,
} from "../../../shared/domain/facts/leases.ts";
import { conditionOf, isReady, type Node, nodes } from "../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../shared/domain/inquiry.ts";
import { count, listOf, plainLine } from "../../../shared/domain/text.ts";
import { describeLack } from "../../playbooks/calico-install/diagnose.ts";
import { isInstallAtFault, surveyInstall } from "../../playbooks/calico-install/survey.ts";
import { lacksNetwork, nameOf, otherTrouble } from "../../playbooks/cni/nodes.ts";
import { cniSituation, type Situation } from "../../playbooks/cni/situation.ts";
import { diagnoseKubeVip } from "../../playbooks/kube-vip-down.ts";

export type Goal = "bootstrap" | "ready" | "network";

export interface Wish {
  goal: Goal;
  nodes: number;
}

/** One look at the API. */
export interface Standing {
  nodes: Node[];
  leases: Heartbeat[];
  /** What stands in the way, a clause each. */
  obstacles: string[];
  /** The setting by which the nodes are NotReady on purpose. */
  byDesign?: string;
}

function whyNoNetwork(situation: Situation): string {
  if (situation.is === "calico") return "Calico is not fully installed";
  if (situation.is === "arrived") return `${situation.set?.metadata.name ?? "the CNI"} has not come up there`;
  if (situation.is !== "awaited") return "the network plugin is not ready";
  const { choice } = situation;
  if (choice.is === "none") return `the cluster has ${choice.setting}, and its CNI is still to be installed`;
  if (choice.is === "bundled") return `${choice.distribution} has not installed ${choice.cni} yet`;
  return choice.is === "unclear" ? choice.why : "no CNI is installed or chosen";
}

function unreadyNodes(list: Node[], situation: Situation, excuseNetwork: boolean): string[] {
  const byReason = new Map<string, string[]>();
  for (const node of list.filter((candidate) => !isReady(candidate))) {
    const trouble = otherTrouble(node);
    if (excuseNetwork && lacksNetwork(node) && trouble.length === 0) continue;
    const plain = lacksNetwork(node)
      ? whyNoNetwork(situation)
      : (conditionOf(node, "Ready")?.message ?? "no status yet");
    const reason = plainLine(trouble.join("; ") || plain, 200);
    byReason.set(reason, [...(byReason.get(reason) ?? []), nameOf(node)]);
  }
  return [...byReason].map(([reason, names]) => `${listOf(names)} to be Ready (${reason})`);
}

/** A node turns Ready as soon as Calico's CNI config is written, which is well before pods can start. */
function* unfinishedCalico(now: number): Inquiry<string[]> {
  const survey = yield* surveyInstall({ now, thorough: false });
  return survey.is === "unfinished" && isInstallAtFault(survey)
    ? [`Calico's install (${describeLack(survey)})`]
    : [];
}

function* deadKubeVip(): Inquiry<string[]> {
  const verdict = yield* diagnoseKubeVip();
  return verdict.verdict === "fault" ? [`kube-vip (${verdict.summary})`] : [];
}

export function* lookAtCluster(wish: Wish, now: number): Inquiry<Standing> {
  const [list, leases, situation] = yield* all([
    need(nodes()),
    readList(heartbeats({ namespace: NODE_LEASES })),
    cniSituation({ now, thorough: false }),
  ]);
  const choice = situation.is === "awaited" ? situation.choice : undefined;
  const byDesign = wish.goal === "bootstrap" && choice?.is === "none" ? choice.setting : undefined;
  // These two only add to what the nodes show, so a right that they lack does not hold the gate.
  const further = yield* all(
    [deadKubeVip(), ...(wish.goal === "ready" ? [] : [unfinishedCalico(now)])].map((check) =>
      orElse(check, () => []),
    ),
  );
  const tooFew = list.length < wish.nodes ? [`${count(wish.nodes, "node")} (${list.length} so far)`] : [];
  return {
    nodes: list,
    leases,
    byDesign,
    obstacles: [...tooFew, ...unreadyNodes(list, situation, byDesign !== undefined), ...further.flat()],
  };
}

/**
 * A Node looks the same for most of a minute after its kubelet has died. So each kubelet must be seen to renew its
 * Lease. The returned function gives the nodes that have not, as far as all the looks so far show.
 */
export function renewalWatch(): (standing: Standing) => string[] {
  const firstSeen = new Map<string, string | undefined>();
  return ({ nodes: list, leases }) => {
    const byName = new Map(leases.map((lease) => [lease.name, lease]));
    return list
      .filter(({ metadata: { name, uid } }) => {
        const { renewTime, silentMs } = byName.get(name) ?? {};
        if (!firstSeen.has(uid)) firstSeen.set(uid, renewTime);
        return !renewTime || renewTime === firstSeen.get(uid) || (silentMs ?? 0) > KUBELET_SILENCE_MS;
      })
      .map(nameOf);
  };
}
