import { failedJobs } from "../../../../shared/domain/facts/ipip.ts";
import { isPodReady, type Pod, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { count } from "../../../../shared/domain/text.ts";
import { DAY, HOUR } from "../../../../shared/domain/time.ts";

const MOST_LISTED = 20;

/** These stop a container before it could use the network. */
const NEVER_STARTED = /Image|CreateContainer/;

interface Victim {
  workload: string;
  node: string;
  state: string;
}

function workloadOf({ metadata: { namespace, name, labels, ownerReferences } }: Pod): string {
  const owner = ownerReferences.find(({ controller }) => controller);
  const hash = labels["pod-template-hash"];
  if (owner?.kind === "ReplicaSet" && hash)
    return `Deployment ${namespace}/${owner.name.replace(`-${hash}`, "")}`;
  return `${owner?.kind ?? "Pod"} ${namespace}/${owner?.name ?? name}`;
}

function troubleOf(pod: Pod, now: number): string | undefined {
  const { phase, reason, initContainerStatuses, containerStatuses } = pod.status;
  const containers = [...initContainerStatuses, ...containerStatuses];
  const waits = containers.flatMap(({ state }) => state.waiting?.reason ?? []);
  if (
    pod.spec.hostNetwork ||
    pod.metadata.deletionTimestamp ||
    pod.metadata.labels["app.kubernetes.io/managed-by"] === "kubemend"
  )
    return undefined;
  if (phase === "Succeeded" || reason === "Evicted" || waits.some((wait) => NEVER_STARTED.test(wait)))
    return undefined;

  const restarts = containers.reduce((sum, { restartCount }) => sum + restartCount, 0);
  const restarted = restarts > 0 ? `, ${count(restarts, "restart")}` : "";
  if (phase === "Failed") return "failed";
  if (!isPodReady(pod)) return `${waits[0] ?? "not ready"}${restarted}`;
  const lately = containers.some(
    ({ lastState }) => now - Date.parse(lastState.terminated?.finishedAt ?? "") < HOUR,
  );
  return lately ? `ready${restarted}` : undefined;
}

/** Workloads in trouble on these nodes, and Jobs that failed lately. They may have other reasons. */
export function* stuckWorkloads(nodes: string[], now: number): Inquiry<Victim[]> {
  const [jobs, ...podLists] = yield* all([
    orElse(readList(failedJobs()), () => []),
    ...nodes.map((node) => orElse(readList(podsOn(node)), () => [])),
  ]);
  const victims = new Map<string, Victim>();
  for (const pod of podLists.flat()) {
    const [workload, state] = [workloadOf(pod), troubleOf(pod, now)];
    if (state) victims.set(workload, { workload, node: pod.spec.nodeName ?? "", state });
  }
  for (const { namespace, name, reason } of jobs.filter(({ at }) => now - at < DAY)) {
    const workload = `Job ${namespace}/${name}`;
    victims.set(workload, { workload, node: victims.get(workload)?.node ?? "", state: reason });
  }
  return [...victims.values()].slice(0, MOST_LISTED);
}
