// A Kubernetes NetworkPolicy as the Calico policy that it stands for.

const ORDER = 1000;

function selectorOf({ matchLabels = {}, matchExpressions = [] }) {
  const listed = (values: string[]) => `{${values.map((value) => `'${value}'`).join(", ")}}`;
  const terms = {
    In: ({ key, values }) => `${key} in ${listed(values)}`,
    NotIn: ({ key, values }) => `${key} not in ${listed(values)}`,
    Exists: ({ key }) => `has(${key})`,
    DoesNotExist: ({ key }) => `!has(${key})`,
  };
  return [
    "all()",
    ...Object.entries(matchLabels).map(([key, value]) => `${key} == '${value}'`),
    ...matchExpressions.map((expression) => terms[expression.operator](expression)),
  ].join(" && ");
}

const entityOf = ({ ipBlock, podSelector, namespaceSelector }) => ({
  ...(ipBlock && { nets: [ipBlock.cidr], notNets: ipBlock.except }),
  ...(podSelector && { selector: selectorOf(podSelector) }),
  ...(namespaceSelector && { namespaceSelector: selectorOf(namespaceSelector) }),
});

/** One rule for each peer and port. A list that is empty or missing matches anything. */
function allowRules(peers, ports, side: "source" | "destination") {
  return (peers?.length ? peers : [{}]).flatMap((peer) =>
    (ports?.length ? ports : [{}]).map(({ protocol, port, endPort }) => {
      const rule = { action: "Allow", protocol, source: {}, destination: {}, [side]: entityOf(peer) };
      return {
        ...rule,
        destination: { ...rule.destination, ports: port && [endPort ? `${port}:${endPort}` : port] },
      };
    }),
  );
}

export const asCalicoPolicy = ({ metadata, spec }) => ({
  metadata,
  spec: {
    order: ORDER,
    selector: selectorOf(spec.podSelector ?? {}),
    types: spec.policyTypes,
    ingress: spec.ingress?.flatMap(({ from, ports }) => allowRules(from, ports, "source")),
    egress: spec.egress?.flatMap(({ to, ports }) => allowRules(to, ports, "destination")),
  },
});
