import type {
  CalicoPolicy,
  CalicoRule,
  EntityRule,
  KubernetesPolicy,
  LabelSelector,
  Peer,
} from "../../../../shared/domain/facts/network-policy.ts";
import { selects, type Workload } from "./endpoint.ts";
import { allOf, type Match } from "./match.ts";

export type Direction = "ingress" | "egress";

export interface PolicyName {
  kind: "NetworkPolicy" | "Calico NetworkPolicy" | "GlobalNetworkPolicy";
  namespace?: string;
  name: string;
}

/** Every kind is evaluated in Calico's form, which can say all that a Kubernetes policy can. */
export interface Policy {
  id: PolicyName;
  spec: CalicoPolicy["spec"];
}

export const titleOf = ({ kind, namespace, name }: PolicyName) =>
  `${kind} ${namespace ? `${namespace}/` : ""}${name}`;

export const fromCalico = ({ metadata, spec }: CalicoPolicy): Policy => ({
  id: { kind: metadata.namespace ? "Calico NetworkPolicy" : "GlobalNetworkPolicy", ...metadata },
  spec,
});

function asSelector({ matchLabels, matchExpressions }: LabelSelector): string {
  const terms = [
    ...Object.entries(matchLabels ?? {}).map(([key, value]) => `${key} == '${value}'`),
    ...(matchExpressions ?? []).map(({ key, operator, values }) => {
      const set = `{${(values ?? []).map((value) => `'${value}'`).join(", ")}}`;
      const forms = { In: `${key} in ${set}`, NotIn: `${key} not in ${set}` };
      return { ...forms, Exists: `has(${key})`, DoesNotExist: `!has(${key})` }[operator];
    }),
  ];
  return terms.join(" && ") || "all()";
}

function asEntity({ ipBlock, podSelector, namespaceSelector }: Peer): EntityRule {
  if (ipBlock) return { nets: [ipBlock.cidr], notNets: ipBlock.except };
  return {
    selector: asSelector(podSelector ?? {}),
    namespaceSelector: namespaceSelector ? asSelector(namespaceSelector) : undefined,
  };
}

type Ports = NonNullable<KubernetesPolicy["spec"]["ingress"]>[number]["ports"];

/** An empty list of peers, or of ports, allows all of them. */
function asRules(
  side: "source" | "destination",
  peers: Peer[] | null | undefined,
  ports: Ports,
): CalicoRule[] {
  const services = (ports ?? []).map(({ protocol = "TCP", port, endPort }) => ({
    protocol,
    destination: { ports: port === undefined ? [] : [endPort ? `${port}:${endPort}` : port] },
  }));
  return (peers?.length ? peers.map(asEntity) : [{}]).flatMap((peer) =>
    (services.length > 0 ? services : [{}]).map((service: CalicoRule) => ({
      action: "Allow",
      ...service,
      [side]: { ...service[side], ...peer },
    })),
  );
}

/** Where Calico puts every Kubernetes policy, in its default tier. */
const KUBERNETES_ORDER = 1000;

export function fromKubernetes({ metadata, spec }: KubernetesPolicy): Policy {
  const implied = spec.egress?.length ? ["Ingress", "Egress"] : ["Ingress"];
  return {
    id: { kind: "NetworkPolicy", ...metadata },
    spec: {
      order: KUBERNETES_ORDER,
      selector: asSelector(spec.podSelector),
      types: spec.policyTypes?.length ? spec.policyTypes : implied,
      ingress: spec.ingress?.flatMap(({ from, ports }) => asRules("source", from, ports)),
      egress: spec.egress?.flatMap(({ to, ports }) => asRules("destination", to, ports)),
    },
  };
}

function governs({ id, spec }: Policy, direction: Direction): Match {
  if (spec.types?.length) return spec.types.some((type) => type.toLowerCase() === direction);
  if (spec[direction]?.length || (direction === "ingress" && !spec.egress?.length)) return true;
  // Calico's API would have left this direction out. Felix reads a stored policy without types as having both.
  return { doubt: `${titleOf(id)} was stored without types, so Felix may apply it to ${direction} too` };
}

export function appliesTo(policy: Policy, { labels, namespace }: Workload, direction: Direction): Match {
  const { id, spec } = policy;
  return allOf([
    // These two are for host endpoints only.
    !spec.doNotTrack && !spec.preDNAT,
    !id.namespace || id.namespace === namespace,
    selects(spec.selector, labels.pod),
    selects(spec.namespaceSelector, labels.namespace),
    selects(spec.serviceAccountSelector, labels.serviceAccount),
    governs(policy, direction),
  ]);
}
