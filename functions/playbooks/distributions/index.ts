import { isWindows, type Node } from "../../../shared/domain/facts/nodes.ts";
import type { Distribution } from "../lib/adapters.ts";
import { k3s } from "./k3s.ts";
import { kubeadm } from "./kubeadm.ts";
import { rke2 } from "./rke2.ts";
import { talos } from "./talos.ts";
import { windows } from "./windows.ts";

/** The first that matches a node is its distribution. */
export const DISTRIBUTIONS: readonly Distribution[] = [windows, rke2, k3s, talos, kubeadm];

/** Of one node, or of a cluster's nodes. */
export function distributionOf(nodes: Node | readonly Node[]): Distribution {
  // A cluster's control plane runs Linux, so a Windows node speaks only for itself.
  const deciding = "metadata" in nodes ? [nodes] : nodes.filter((node) => !isWindows(node));
  return DISTRIBUTIONS.find(({ matches }) => deciding.some(matches)) ?? kubeadm;
}

export const commandsFor = (node: Node) => distributionOf(node).commands(node);

export function distributionNamed(name: string | undefined): Distribution {
  return DISTRIBUTIONS.find((one) => one.name === name) ?? kubeadm;
}
