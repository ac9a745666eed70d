import { addressOf, isWindows, type Node } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, orElse } from "../../../../shared/domain/inquiry.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { isUnknown, nameOf, workingNodes } from "../nodes.ts";
import { type Attempt, send } from "../traffic.ts";
import { knock } from "./node-paths.ts";

function knockAt(node: Node): Attempt[] {
  const address = addressOf(node);
  return address ? knock(nameOf(node), address) : [];
}

/**
 * The two working nodes to which a node answers nothing, or none. A firewall may stop all such traffic, so they must
 * answer each other.
 */
export function* unansweredPeers(node: Node, { nodes }: DiagnosisInput): Inquiry<string[]> {
  // A reboot begins with a cordon, and Windows answers no ping by default.
  if (!isUnknown(node) || node.spec.unschedulable || isWindows(node)) return [];
  const peers = (yield* workingNodes(nodes)).slice(0, 2);
  if (peers.length < 2) return [];
  function* isUnanswered(peer: Node): Inquiry<boolean> {
    const others = [node, ...peers.filter((other) => other !== peer)];
    const results = yield* send(nameOf(peer), "host", others.flatMap(knockAt));
    const own = results.filter(({ to }) => to === nameOf(node));
    return own.length > 0 && !own.some(({ works }) => works) && results.some(({ works }) => works);
  }
  const silent = yield* all(peers.map((peer) => orElse(isUnanswered(peer), () => false)));
  return silent.every(Boolean) ? peers.map(nameOf) : [];
}
