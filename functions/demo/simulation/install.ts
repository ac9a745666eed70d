import { Node } from "../../../shared/domain/facts/nodes.ts";
import { digest } from "../../../shared/domain/json.ts";
import { HOUR, iso, SECOND } from "../../../shared/domain/time.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { printed } from "./commands.ts";
import { idOf, type Objects } from "./objects.ts";
import { valueAt } from "./patches.ts";

export const CALICO_GROUP = "crd.projectcalico.org";

const RBAC = "rbac.authorization.k8s.io/v1";
const PLURALS =
  "bgpconfigurations blockaffinities clusterinformations felixconfigurations ipamblocks ipamhandles ippools";
const account = { name: "calico-node", namespace: "kube-system" };

/** What an installer makes besides Calico's own objects and its DaemonSet. */
export const installerParts = {
  crds: PLURALS.split(" ").map((plural) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${CALICO_GROUP}` },
  })),
  config: [{ apiVersion: "v1", kind: "ConfigMap", metadata: { ...account, name: "calico-config" } }],
  rbac: [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    {
      apiVersion: RBAC,
      kind: "ClusterRole",
      metadata: { name: account.name },
      rules: [{ apiGroups: [CALICO_GROUP], resources: ["*"], verbs: ["get", "list", "watch", "create"] }],
    },
    {
      apiVersion: RBAC,
      kind: "ClusterRoleBinding",
      metadata: { name: account.name },
      roleRef: { kind: "ClusterRole", name: account.name },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
  ],
};

export const NO_NETWORK = {
  status: "False",
  reason: "KubeletNotReady",
  message:
    "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:Network plugin returns error: cni plugin not initialized",
};

export function setCondition(objects: Objects, node: string, type: string, change: object): void {
  const { conditions } = Node.parse(objects.find("nodes", node)).status;
  const changed = conditions.map((condition) =>
    condition.type === type ? { ...condition, ...change } : condition,
  );
  objects.edit("nodes", node, { status: { conditions: changed } });
}

/** Every kubelet reports what it does when it finds no CNI config. */
export function withoutNetwork({ objects, network }: SimulatedCluster): void {
  for (const name of network.hosts.keys()) setCondition(objects, name, "Ready", NO_NETWORK);
}

/** A cluster that RKE2 or k3s started a minute ago, with no CNI yet. `n1` is its server. */
export function startedWith(cluster: SimulatedCluster, args: string[], distribution = "rke2"): void {
  withoutNetwork(cluster);
  for (const name of cluster.network.hosts.keys()) {
    const own = name === "n1" ? ["server", ...args] : ["agent", "--token", "********"];
    const annotations = { [`${distribution}.io/node-args`]: JSON.stringify(own) };
    cluster.objects.edit("nodes", name, {
      metadata: { annotations, creationTimestamp: iso(Date.now() - 60 * SECOND) },
    });
  }
}

/** Puts these files on every host, written that long ago. */
export function putHostFiles({ commands }: SimulatedCluster, paths: string[], ageMs = 6 * HOUR): void {
  const writtenAt = Math.floor((Date.now() - ageMs) / SECOND);
  commands.push(({ argv: [program, ...words] }) => {
    const present = words.filter((word) => paths.includes(word));
    if (program === "sha256sum" && present[0]) return printed(`${digest(present[0])}  ${present[0]}\n`);
    if (program !== "stat" || words[1] !== "%Y_%n") return undefined;
    return printed(present.map((path) => `${writtenAt}_${path}\n`).join(""), 1);
  });
}

/**
 * The installer made calico-node's RBAC only after its pods had started and been refused. They never try again,
 * and a pod that replaces one starts up as calico-node does.
 */
export function strandCalicoNode(cluster: SimulatedCluster): void {
  const { objects } = cluster;
  const information = objects.find("clusterinformations", "default");
  const isAgent = (pod: unknown) => valueAt(pod, "metadata.labels.k8s-app") === "calico-node";
  const stranded = objects.all("pods").filter(isAgent);
  objects.remove("clusterinformations", "default");
  objects.edit("clusterrolebindings", account.name, {
    metadata: { creationTimestamp: iso(Date.now() - HOUR) },
  });
  withoutNetwork(cluster);
  for (const { metadata } of stranded) {
    const state = { running: { startedAt: metadata.creationTimestamp } };
    const status = {
      conditions: [{ type: "Ready", status: "False" }],
      containerStatuses: [{ name: "calico-node", ready: false, state }],
    };
    objects.edit("pods", idOf(metadata), { status });
  }

  objects.changes.on("change", ({ type, plural, object }) => {
    const isNew = !stranded.some(({ metadata }) => metadata.uid === object.metadata.uid);
    if (type !== "changed" || plural !== "pods" || !isAgent(object) || !isNew) return;
    if (!objects.find("clusterrolebindings", account.name)) return;
    objects.put(information);
    setCondition(objects, String(valueAt(object, "spec.nodeName")), "Ready", {
      status: "True",
      reason: "KubeletReady",
      message: "",
    });
  });
}
