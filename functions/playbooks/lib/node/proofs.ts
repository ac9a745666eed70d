import { KUBELET_SILENCE_MS } from "../../../../shared/domain/facts/leases.ts";
import { isReady, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { all, type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { disproved, type Proof, proved } from "../../../../shared/domain/proof.ts";
import type { Subject } from "../../../../shared/domain/target.ts";
import { plainLine } from "../../../../shared/domain/text.ts";
import { readyMessage } from "../nodes.ts";
import { kubeletLeases } from "./health.ts";

/** A node that was re-created under the name is another node. */
export function* nodeOf({ uid }: Subject): Inquiry<Node | undefined> {
  return (yield* need(nodes())).find(({ metadata }) => metadata.uid === uid);
}

export const nodeIsGone = ({ name }: Subject) =>
  disproved(`Node ${name} has been deleted since the repair`, { final: true });

/** The kubelet joins all its complaints in one message, and a missing CNI comes last. */
export function lacksOnlyCni(node: Node): boolean {
  return /^container runtime network not ready/.test(readyMessage(node));
}

export function* kubeletReports(subject: Subject): Inquiry<Proof> {
  const { name } = subject;
  const [node, leases] = yield* all([nodeOf(subject), kubeletLeases()]);
  if (!node) return nodeIsGone(subject);
  // Ready lags behind the Lease, so it may still be True from before the kubelet stopped.
  const silentMs = leases.find((lease) => lease.name === name)?.silentMs ?? Number.POSITIVE_INFINITY;
  if (silentMs > KUBELET_SILENCE_MS) return disproved(`The kubelet on ${name} is not renewing its Lease`);
  if (isReady(node)) return proved(`The kubelet on ${name} renews its Lease, and the node is Ready`);
  if (lacksOnlyCni(node)) return proved(`The kubelet on ${name} renews its Lease, and lacks only a CNI`);
  return disproved(`${name} is not Ready: ${plainLine(readyMessage(node), 200)}`);
}
