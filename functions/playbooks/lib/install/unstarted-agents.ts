import { calicoAddresses } from "../../../../shared/domain/facts/calico.ts";
import { timeOf } from "../../../../shared/domain/facts/install.ts";
import { conditionOf, type Node } from "../../../../shared/domain/facts/nodes.ts";
import { type DaemonSet, isPodReady, type Pod } from "../../../../shared/domain/facts/workloads.ts";
import { isReporting, lacksNetwork } from "../nodes.ts";
import { type Agents, blockingContainer, cannotPull } from "../pods.ts";

/** A node on which calico-node has not got through its start-up. */
export interface UnstartedAgent {
  node: Node;
  pod?: Pod;
}

/** Start-up leaves these marks, and they outlive the pod: later trouble is not the install's. */
export function hasStartedOn(node: Node): boolean {
  const marked =
    calicoAddresses(node).address ?? conditionOf(node, "NetworkUnavailable")?.reason?.startsWith("Calico");
  return Boolean(marked) && !lacksNetwork(node);
}

export function isShortOfPods({ metadata, status }: DaemonSet): boolean {
  return (
    status.currentNumberScheduled < status.desiredNumberScheduled ||
    status.observedGeneration < (metadata.generation ?? 0)
  );
}

export function unstartedAgents(
  nodes: Node[],
  set: DaemonSet,
  { pods }: Agents,
  everStarted: boolean,
): UnstartedAgent[] {
  return nodes
    .filter(isReporting)
    .map((node) => ({ node, pod: pods.get(node.metadata.name) }))
    .filter(({ node, pod }) => {
      if (lacksNetwork(node)) return true;
      // The DaemonSet may not be meant for this node.
      if (!pod && !isShortOfPods(set)) return false;
      return !everStarted || (!hasStartedOn(node) && !(pod && isPodReady(pod)));
    });
}

/** Whether a new pod would do better: this one has not tried since all that it needs came to exist. */
export function restartWouldHelp(pod: Pod, needsMetAt: number, everStarted: boolean): boolean {
  if (cannotPull(pod)) return false;
  const container = blockingContainer(pod) ?? pod.status.containerStatuses[0];
  if (!container) return false;
  const { running, terminated = container.lastState.terminated } = container.state;
  // ClusterInformation is written at start-up alone, so a pod that runs without it never will.
  if (running && !everStarted && container.restartCount === 0) return true;
  const triedAt = timeOf(running?.startedAt ?? terminated?.startedAt ?? terminated?.finishedAt);
  return triedAt > 0 && triedAt <= needsMetAt;
}
