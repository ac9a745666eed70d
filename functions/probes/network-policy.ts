import { z } from "zod";
import { absent } from "../../shared/domain/evidence.ts";
import { CALICO_GROUPS } from "../../shared/domain/facts/calico.ts";
import {
  CalicoPolicy,
  calicoPolicies,
  calicoTiers,
  KubernetesPolicy,
  kubernetesPolicies,
  labelsOf,
  otherPolicies,
  podIdentity,
  Tier,
} from "../../shared/domain/facts/network-policy.ts";
import { defineProbe } from "../worker/probe.ts";

const MOST_NAMES = 3;

const Labelled = z.object({
  metadata: z.object({ name: z.string(), labels: z.record(z.string(), z.string()).default({}) }),
});

const Port = z.object({
  name: z.string().optional(),
  protocol: z.string().default("TCP"),
  containerPort: z.number(),
});
const Containers = z.array(z.object({ ports: z.array(Port).default([]) })).default([]);

const Pod = Labelled.extend({
  spec: z.object({
    nodeName: z.string().optional(),
    hostNetwork: z.boolean().default(false),
    serviceAccountName: z.string().default("default"),
    containers: Containers,
    initContainers: Containers,
  }),
});

export const networkPolicyProbes = [
  defineProbe(kubernetesPolicies, "api", (selection, { kube }) =>
    kube.list({ groups: ["networking.k8s.io"], plural: "networkpolicies" }, KubernetesPolicy, selection),
  ),
  defineProbe(calicoPolicies, "api", (selection, { kube }) => {
    const plural = selection.namespace ? "networkpolicies" : "globalnetworkpolicies";
    return kube.list({ groups: CALICO_GROUPS, plural }, CalicoPolicy, selection);
  }),
  defineProbe(calicoTiers, "api", (_, { kube }) =>
    kube.list({ groups: CALICO_GROUPS, plural: "tiers" }, Tier),
  ),
  defineProbe(otherPolicies, "api", async ({ namespace, ...resource }, { kube }) => {
    const found = await kube.list(resource, Labelled, { namespace });
    return found === absent ? absent : found.slice(0, MOST_NAMES).map(({ metadata }) => metadata.name);
  }),
  defineProbe(podIdentity, "api", async (at, { kube }) => {
    const pod = await kube.get({ groups: [""], plural: "pods" }, at, Pod);
    if (pod === absent) return absent;
    const { nodeName, hostNetwork, serviceAccountName, containers, initContainers } = pod.spec;
    return {
      labels: pod.metadata.labels,
      node: nodeName,
      hostNetwork,
      serviceAccount: serviceAccountName,
      ports: [...containers, ...initContainers]
        .flatMap(({ ports }) => ports)
        .flatMap(({ name, protocol, containerPort }) =>
          name ? { name, protocol, port: containerPort } : [],
        ),
    };
  }),
  defineProbe(labelsOf, "api", async ({ plural, ...at }, { kube }) => {
    const found = await kube.get({ groups: [""], plural }, at, Labelled);
    return found === absent ? absent : found.metadata.labels;
  }),
];
