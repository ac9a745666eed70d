import { z } from "zod";
import { defineFact } from "../evidence.ts";

const Labels = z.record(z.string(), z.string());
const Name = z.object({ name: z.string(), namespace: z.string().optional() });
const NumberOrName = z.union([z.number(), z.string()]);
const list = <T>(item: z.ZodType<T>) => z.array(item).nullish();

export const LabelSelector = z.object({
  matchLabels: Labels.nullish(),
  matchExpressions: list(
    z.object({
      key: z.string(),
      operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
      values: list(z.string()),
    }),
  ),
});
export type LabelSelector = z.infer<typeof LabelSelector>;

const Peer = z.object({
  podSelector: LabelSelector.nullish(),
  namespaceSelector: LabelSelector.nullish(),
  ipBlock: z.object({ cidr: z.string(), except: list(z.string()) }).nullish(),
});
export type Peer = z.infer<typeof Peer>;

const Ports = list(z.object({ protocol: z.string(), port: NumberOrName, endPort: z.number() }).partial());

export const KubernetesPolicy = z.object({
  metadata: Name,
  spec: z
    .object({
      podSelector: LabelSelector.default({}),
      policyTypes: list(z.string()),
      ingress: list(z.object({ from: list(Peer), ports: Ports })),
      egress: list(z.object({ to: list(Peer), ports: Ports })),
    })
    .prefault({}),
});
export type KubernetesPolicy = z.infer<typeof KubernetesPolicy>;

// A rule keeps the fields that are not listed here, so that it is never taken to match without them.
export const EntityRule = z
  .looseObject({
    nets: list(z.string()),
    notNets: list(z.string()),
    selector: z.string(),
    notSelector: z.string(),
    namespaceSelector: z.string(),
    ports: list(NumberOrName),
    notPorts: list(NumberOrName),
    serviceAccounts: z.object({ names: list(z.string()), selector: z.string().optional() }),
  })
  .partial();
export type EntityRule = z.infer<typeof EntityRule>;

const Icmp = z.object({ type: z.number(), code: z.number() }).partial();

export const CalicoRule = z
  .looseObject({
    action: z.string(),
    ipVersion: z.number(),
    protocol: NumberOrName,
    notProtocol: NumberOrName,
    icmp: Icmp,
    notICMP: Icmp,
    source: EntityRule,
    destination: EntityRule,
  })
  .partial();
export type CalicoRule = z.infer<typeof CalicoRule>;

/** A rule's `metadata` holds only annotations. */
const Rules = list(CalicoRule.overwrite(({ metadata: _, ...rule }) => rule));

export const CalicoPolicy = z.object({
  metadata: Name,
  spec: z
    .object({
      tier: z.string(),
      order: z.number().nullable(),
      selector: z.string(),
      namespaceSelector: z.string(),
      serviceAccountSelector: z.string(),
      types: list(z.string()),
      ingress: Rules,
      egress: Rules,
      doNotTrack: z.boolean(),
      preDNAT: z.boolean(),
    })
    .partial()
    .default({}),
});
export type CalicoPolicy = z.infer<typeof CalicoPolicy>;

export const Tier = z.object({
  metadata: Name,
  spec: z.object({ order: z.number().nullable(), defaultAction: z.string() }).partial().default({}),
});
export type Tier = z.infer<typeof Tier>;

export const kubernetesPolicies = defineFact({
  name: "kubernetes-policies",
  args: z.object({ namespace: z.string() }),
  value: z.array(KubernetesPolicy),
  describe: ({ namespace }) => `the NetworkPolicies of ${namespace}`,
});

/** Without a namespace, the global ones. */
export const calicoPolicies = defineFact({
  name: "calico-policies",
  args: z.object({ namespace: z.string().optional() }),
  value: z.array(CalicoPolicy),
  describe: ({ namespace }) =>
    namespace ? `Calico's NetworkPolicies of ${namespace}` : "Calico's GlobalNetworkPolicies",
});

export const calicoTiers = defineFact({
  name: "calico-tiers",
  args: z.void(),
  value: z.array(Tier),
  describe: () => "Calico's tiers",
});

/** The names of a few objects of a kind that bears on a flow, and whose meaning kubemend does not know. */
export const otherPolicies = defineFact({
  name: "other-policies",
  args: z.object({ groups: z.array(z.string()), plural: z.string(), namespace: z.string().optional() }),
  value: z.array(z.string()),
  describe: ({ groups, plural, namespace }) => `${plural}.${groups[0]}${namespace ? ` of ${namespace}` : ""}`,
});

/** What a policy can ask about a pod. */
export const podIdentity = defineFact({
  name: "pod-identity",
  args: z.object({ namespace: z.string(), name: z.string() }),
  value: z.object({
    labels: Labels,
    node: z.string().optional(),
    hostNetwork: z.boolean(),
    serviceAccount: z.string(),
    ports: z.array(z.object({ name: z.string(), protocol: z.string(), port: z.number() })),
  }),
  describe: ({ namespace, name }) => `the labels and ports of the pod ${namespace}/${name}`,
});

export const labelsOf = defineFact({
  name: "labels-of",
  args: Name.extend({ plural: z.enum(["namespaces", "serviceaccounts"]) }),
  value: Labels,
  describe: ({ plural, name }) => `the labels of ${plural}/${name}`,
});

const [CILIUM, ANTREA, ADMIN] = [["cilium.io"], ["crd.antrea.io"], ["policy.networking.k8s.io"]];

export interface PolicyKind {
  kind: string;
  groups: string[];
  plural: string;
  /** It bears only on the pods of its own namespace. */
  local?: boolean;
}

/** The kinds of policy whose rules kubemend does not evaluate. */
export const OTHER_POLICY_KINDS: PolicyKind[] = [
  { kind: "CiliumNetworkPolicy", groups: CILIUM, plural: "ciliumnetworkpolicies", local: true },
  { kind: "CiliumClusterwideNetworkPolicy", groups: CILIUM, plural: "ciliumclusterwidenetworkpolicies" },
  { kind: "Antrea NetworkPolicy", groups: ANTREA, plural: "networkpolicies", local: true },
  { kind: "Antrea ClusterNetworkPolicy", groups: ANTREA, plural: "clusternetworkpolicies" },
  { kind: "AdminNetworkPolicy", groups: ADMIN, plural: "adminnetworkpolicies" },
  { kind: "BaselineAdminNetworkPolicy", groups: ADMIN, plural: "baselineadminnetworkpolicies" },
  { kind: "ClusterNetworkPolicy", groups: ADMIN, plural: "clusternetworkpolicies" },
];
