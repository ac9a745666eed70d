import { toolboxImage } from "./image.ts";
import { isReady } from "./kube.ts";
import type { Lab } from "./lab.ts";
import { until } from "./process.ts";

export interface AgentOptions {
  name: string;
  namespace?: string;
  /** Fields of the container, over a privileged toolbox that sleeps. */
  container?: object;
  /** Mount paths, each to the same or another path on the host. */
  hostPaths?: Record<string, string>;
  pod?: object;
}

/** A host-network DaemonSet that runs on every node, labelled `k8s-app`. */
export function agentDaemonSet({
  name,
  namespace = "kube-system",
  container,
  hostPaths = {},
  pod,
}: AgentOptions) {
  const labels = { "k8s-app": name };
  const mounts = Object.entries(hostPaths).map(([mountPath, path], index) => ({
    name: `host-${index}`,
    mountPath,
    path,
  }));
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { name, namespace, labels },
    spec: {
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          hostNetwork: true,
          priorityClassName: "system-node-critical",
          terminationGracePeriodSeconds: 0,
          automountServiceAccountToken: false,
          tolerations: [{ operator: "Exists" }],
          volumes: mounts.map((mount) => ({ name: mount.name, hostPath: { path: mount.path } })),
          containers: [
            {
              name,
              image: toolboxImage,
              securityContext: { privileged: true },
              volumeMounts: mounts.map((mount) => ({ name: mount.name, mountPath: mount.mountPath })),
              ...container,
            },
          ],
          ...pod,
        },
      },
    },
  };
}

/** Waits until every node has a Ready pod of the DaemonSet's current template. */
export function rolledOut(lab: Lab, name: string, namespace = "kube-system") {
  return until(`${name} to roll out`, async () => {
    const { metadata, status } = await lab.kube.get(
      `/apis/apps/v1/namespaces/${namespace}/daemonsets/${name}`,
    );
    const counts = [status.updatedNumberScheduled, status.numberAvailable];
    return status.observedGeneration === metadata.generation && counts.every((n) => n === lab.nodes.length);
  });
}

/** Waits until every node is Ready, and has lost the taints that said otherwise. */
export function nodesReady(lab: Lab) {
  return until("the nodes to be Ready", async () =>
    (await lab.kube.list("/api/v1/nodes")).every(
      (node) => isReady(node) && !node.spec.taints?.some(({ key }) => key.startsWith("node.kubernetes.io/")),
    ),
  );
}

/** Waits until a Deployment in kube-system has all of its pods Ready, and no others. */
export function deployed(lab: Lab, name: string) {
  return until(`${name} to be deployed`, async () => {
    const { metadata, spec, status } = await lab.kube.get(
      `/apis/apps/v1/namespaces/kube-system/deployments/${name}`,
    );
    const counts = [status.replicas, status.updatedReplicas, status.readyReplicas];
    return status.observedGeneration === metadata.generation && counts.every((n) => n === spec.replicas);
  });
}
