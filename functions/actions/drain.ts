import { z } from "zod";
import type { KubeReader, KubeWriter } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { Metadata } from "../../shared/domain/facts/metadata.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { drain } from "../../shared/domain/steps/maintenance.ts";
import { count, listOf } from "../../shared/domain/text.ts";
import { SECOND } from "../../shared/domain/time.ts";
import { applied, Blocked, defineAction, drifted, NotYet, pending } from "../worker/action.ts";
import { cordonOf } from "./cordon.ts";

const Pod = z.object({
  metadata: Metadata,
  spec: z.object({ volumes: z.array(z.object({ emptyDir: z.object({}).optional() })).default([]) }),
  status: z.object({ phase: z.string().optional() }).prefault({}),
});
type Pod = z.infer<typeof Pod>;

/** The fewest pods that the node has had, so that pods which come back are no progress. */
const Progress = z.object({ fewest: z.number() });

const nameOf = ({ metadata }: Pod) => `${metadata.namespace}/${metadata.name}`;
const controllerOf = ({ metadata }: Pod) =>
  metadata.ownerReferences.find(({ controller }) => controller)?.kind;

async function podsToEvict(kube: KubeReader, node: string): Promise<Pod[]> {
  const all = await kube.list({ groups: [""], plural: "pods" }, Pod, {
    fieldSelector: `spec.nodeName=${node}`,
  });
  return (all === absent ? [] : all).filter((pod) => {
    const finished = pod.status.phase === "Succeeded" || pod.status.phase === "Failed";
    const staysWithNode = controllerOf(pod) === "DaemonSet" || controllerOf(pod) === "Node";
    return !finished && !staysWithNode && pod.metadata.labels["app.kubernetes.io/name"] !== "kubemend-probe";
  });
}

/** False when a PodDisruptionBudget forbids it for now. */
async function evict(kube: KubeWriter, { metadata: { namespace, name, uid } }: Pod): Promise<boolean> {
  const eviction = {
    apiVersion: "policy/v1",
    kind: "Eviction",
    metadata: { namespace, name },
    deleteOptions: { preconditions: { uid } },
  };
  const pod = { apiVersion: "v1", kind: "Pod", plural: "pods", namespace, name, uid };
  try {
    await kube.create(pod, eviction, { subresource: "eviction" });
    return true;
  } catch (error) {
    if (error instanceof Failure && error.kind === "conflict") return false;
    const live = await kube.getObject(pod, Pod);
    if (live === absent || live.metadata.uid !== uid) return true;
    throw error;
  }
}

function obstacleAmong(
  pods: Pod[],
  { node, deleteEmptyDirData }: z.infer<typeof drain.input>,
): string | undefined {
  const orphans = pods.filter((pod) => controllerOf(pod) === undefined).map(nameOf);
  if (orphans.length > 0) return `Nothing would replace ${listOf(orphans)}, so ${node.name} is not drained`;
  const withData = pods.filter(({ spec }) => spec.volumes.some(({ emptyDir }) => emptyDir)).map(nameOf);
  if (withData.length === 0 || deleteEmptyDirData) return undefined;
  return `${listOf(withData)} would lose emptyDir data, which needs deleteEmptyDirData`;
}

export const drainAction = defineAction(drain, {
  repeat: "conditional",
  async observe(input, context) {
    const { node } = input;
    if ((await cordonOf(node, context)).by !== "us")
      return drifted(`${node.name} no longer has this repair's cordon`);
    const pods = await podsToEvict(context.kube, node.name);
    const obstacle = obstacleAmong(pods, input);
    if (obstacle) return drifted(obstacle);
    return pods.length === 0 ? applied() : pending();
  },
  async dryRun(input, { kube }) {
    const pods = await podsToEvict(kube, input.node.name);
    const obstacle = obstacleAmong(pods, input);
    if (obstacle) throw new Failure("refused", obstacle, "Move those pods first.");
    for (const pod of pods) await evict(kube, pod);
  },
  async apply({ node }, { kube, receipt }) {
    const pods = await podsToEvict(kube, node.name);
    const progress = {
      fewest: Math.min(pods.length, Progress.safeParse(receipt).data?.fewest ?? pods.length),
    };
    const blocked: string[] = [];
    for (const pod of pods.filter(({ metadata }) => !metadata.deletionTimestamp)) {
      if (!(await evict(kube, pod))) blocked.push(nameOf(pod));
    }
    if (blocked.length > 0)
      throw new Blocked(`a PodDisruptionBudget forbids evicting ${listOf(blocked)}`, 10 * SECOND, progress);
    if (pods.length > 0)
      throw new NotYet(`${count(pods.length, "pod")} on ${node.name} must stop first`, 2 * SECOND, progress);
  },
});
