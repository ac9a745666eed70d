import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { type Family, familyOf } from "../ip.ts";
import type { ObjectRef, Target } from "../target.ts";
import { Condition, Metadata } from "./metadata.ts";

export const Node = z.object({
  metadata: Metadata.omit({ managedFields: true }),
  spec: z
    .object({
      podCIDR: z.string().optional(),
      podCIDRs: z.array(z.string()).optional(),
      providerID: z.string().optional(),
      unschedulable: z.boolean().optional(),
      taints: z
        .array(
          z.object({
            key: z.string(),
            value: z.string().optional(),
            effect: z.string(),
            timeAdded: z.string().nullish(),
          }),
        )
        .default([]),
    })
    .prefault({}),
  status: z
    .object({
      addresses: z.array(z.object({ type: z.string(), address: z.string() })).default([]),
      capacity: z.object({ pods: z.string().optional() }).optional(),
      allocatable: z.record(z.string(), z.string()).optional(),
      conditions: z.array(Condition).default([]),
      nodeInfo: z
        .object({
          kubeletVersion: z.string(),
          containerRuntimeVersion: z.string(),
          kernelVersion: z.string(),
          operatingSystem: z.string(),
          osImage: z.string(),
          systemUUID: z.string(),
        })
        .partial()
        .default({}),
    })
    .prefault({}),
});
export type Node = z.infer<typeof Node>;

export const nodes = defineFact({
  name: "nodes",
  args: z.void(),
  value: z.array(Node),
  describe: () => "the cluster's nodes",
});

export function conditionOf(node: Node, type: string): Condition | undefined {
  return node.status.conditions.find((condition) => condition.type === type);
}

export function isReady(node: Node): boolean {
  return conditionOf(node, "Ready")?.status === "True";
}

// Anyone may add a condition, and some are good when they are true, such as k3s's EtcdIsVoter.
const TROUBLE =
  /Pressure$|^NetworkUnavailable$|^Frequent|Problem$|Unhealthy$|Deadlock|^Read[oO]nly|^Corrupt|Error$|^XfsShutdown$/;

/** The kubelet's pressures, and node-problem-detector's conditions. */
export const badConditions = ({ status }: Node): Condition[] =>
  status.conditions.filter(({ type, status }) => status === "True" && TROUBLE.test(type));

/** Whether the API alone shows something wrong with the node. */
export function looksUnwell(node: Node): boolean {
  return !isReady(node) || badConditions(node).length > 0;
}

export function isControlPlane({ metadata: { labels } }: Node): boolean {
  return ["control-plane", "master", "etcd"].some((role) => `node-role.kubernetes.io/${role}` in labels);
}

export const isWindows = ({ status }: Node): boolean => status.nodeInfo.operatingSystem === "windows";

export const isTalos = ({ status }: Node): boolean => /^Talos\b/.test(status.nodeInfo.osImage ?? "");

/** Without a family, the node's primary address. */
export function addressOf({ status: { addresses } }: Node, family?: Family): string | undefined {
  const ofType = (wanted: string) =>
    addresses.find(({ type, address }) => type === wanted && (!family || familyOf(address) === family))
      ?.address;
  return ofType("InternalIP") ?? ofType("ExternalIP");
}

/** For a check that any address will serve: nodes may lack a family that their pods have. */
export const addressPreferring = (node: Node, family: Family): string | undefined =>
  addressOf(node, family) ?? addressOf(node);

/** One for each family, the cluster's primary one first. */
export const podCidrsOf = ({ spec: { podCIDR, podCIDRs } }: Node): string[] =>
  podCIDRs ?? (podCIDR ? [podCIDR] : []);

export function nodeRef({ metadata: { name, uid } }: Node): ObjectRef {
  return { apiVersion: "v1", kind: "Node", plural: "nodes", name, uid };
}

export function nodeTarget(cluster: string, { metadata: { name, uid, annotations } }: Node): Target {
  const machine = annotations["cluster.x-k8s.io/machine"];
  const namespace = annotations["cluster.x-k8s.io/cluster-namespace"];
  return {
    cluster,
    kind: "node",
    name,
    uid,
    ...(machine && namespace && { machine: { namespace, name: machine } }),
  };
}
