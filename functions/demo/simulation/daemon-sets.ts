import { z } from "zod";
import { digest } from "../../../shared/domain/json.ts";
import { iso } from "../../../shared/domain/time.ts";
import type { Host } from "./hosts.ts";
import { idOf, type KubeObject, type Objects } from "./objects.ts";
import { valueAt } from "./patches.ts";

const Template = z.object({
  metadata: z.looseObject({ labels: z.record(z.string(), z.string()) }),
  spec: z.looseObject({
    hostNetwork: z.boolean().optional(),
    containers: z.array(z.looseObject({ name: z.string() })),
  }),
});

const REVISION = "controller-revision-hash";

/** A DaemonSet as an installer would write it. */
export function daemonSet(name: string, podSpec: object, namespace = "kube-system") {
  const labels = { "k8s-app": name };
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace, labels },
    spec: { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: podSpec } },
  };
}

function podOf(set: KubeObject, host: Host, serial: number, since: string) {
  const { metadata, spec } = Template.parse(valueAt(set, "spec.template"));
  const { name, namespace, uid } = set.metadata;
  const running = { ready: true, restartCount: 0, state: { running: { startedAt: since } } };
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      ...metadata,
      name: `${name}-${digest([name, host.name, serial]).slice(0, 8)}`,
      namespace,
      creationTimestamp: since,
      labels: { ...metadata.labels, [REVISION]: revisionOf(set) },
      ownerReferences: [{ apiVersion: "apps/v1", kind: "DaemonSet", name, uid, controller: true }],
    },
    spec: { ...spec, nodeName: host.name },
    status: {
      phase: "Running",
      podIP: spec.hostNetwork ? host.address : host.podAddress,
      startTime: since,
      conditions: [{ type: "Ready", status: "True", lastTransitionTime: since }],
      containerStatuses: spec.containers.map((container) => ({ name: container.name, ...running })),
    },
  };
}

const revisionOf = (set: KubeObject) => digest(valueAt(set, "spec.template")).slice(0, 10);

export function podsOfSet(objects: Objects, set: KubeObject): KubeObject[] {
  return objects
    .all("pods")
    .filter((pod) => valueAt(pod, "metadata.ownerReferences.0.uid") === set.metadata.uid);
}

/**
 * Stands in for the DaemonSet controller and the kubelets: a ready pod on every node, at once. A scenario may
 * edit a pod's status, and that stays until the pod is deleted.
 */
export function runDaemonSets(objects: Objects, hosts: () => Host[]): void {
  let busy = false;

  function reconcile(set: KubeObject): void {
    const [revision, current] = [revisionOf(set), podsOfSet(objects, set)];
    const rolls = valueAt(set, "spec.updateStrategy.type") !== "OnDelete";
    const isCurrent = (pod: KubeObject) => pod.metadata.labels?.[REVISION] === revision;
    const kept = current.filter((pod) => isCurrent(pod) || !rolls);
    for (const pod of current) if (rolls && !isCurrent(pod)) objects.remove("pods", idOf(pod.metadata));

    const covered = new Set(kept.map((pod) => valueAt(pod, "spec.nodeName")));
    const since = set.status ? iso(Date.now()) : set.metadata.creationTimestamp;
    const added = hosts().filter(({ name }) => !covered.has(name));
    const pods = [...kept, ...added.map((host) => objects.put(podOf(set, host, objects.revision, since)))];
    const ready = pods.filter((pod) => valueAt(pod, "status.conditions.0.status") === "True").length;
    const status = {
      observedGeneration: set.metadata.generation,
      desiredNumberScheduled: pods.length,
      currentNumberScheduled: pods.length,
      updatedNumberScheduled: pods.filter(isCurrent).length,
      numberReady: ready,
      numberAvailable: ready,
    };
    objects.edit("daemonsets", idOf(set.metadata), { status });
  }

  objects.changes.on("change", ({ type, plural, object }) => {
    if (busy || !["daemonsets", "pods", "nodes"].includes(plural)) return;
    busy = true;
    if (plural === "daemonsets" && type === "deleted") {
      for (const pod of podsOfSet(objects, object)) objects.remove("pods", idOf(pod.metadata));
    }
    const touched = [object.metadata.uid, valueAt(object, "metadata.ownerReferences.0.uid")];
    for (const set of objects.all("daemonsets")) {
      const joined = plural === "nodes" && valueAt(set, "status.desiredNumberScheduled") !== hosts().length;
      if (joined || touched.includes(set.metadata.uid)) reconcile(set);
    }
    busy = false;
  });
}
