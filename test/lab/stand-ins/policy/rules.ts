// Calico's policies as nftables rules, after its references for NetworkPolicy and GlobalNetworkPolicy.
import { isIPv6 } from "node:net";
import { calicoSelector, type Labels } from "../calico/selector.ts";

export interface Endpoint {
  node: string;
  namespace: string;
  labels: Labels;
  namespaceLabels: Labels;
  addresses: string[];
}

type Family = "ip" | "ip6";
type Direction = "ingress" | "egress";

const familyOf = (address: string): Family => (isIPv6(address.split("/")[0]) ? "ip6" : "ip");

// There is one tier, and the profile that follows it allows everything.
const VERDICTS = { Allow: "return", Pass: "return", Deny: "drop", Log: "continue" };

/** A field that was passed over would let a test pass for the wrong reason. */
function refuseOthers(fields: object) {
  const [name] = Object.keys(fields);
  if (name) throw new Error(`The stand-in does not enforce a policy's "${name}"`);
}

/** In a namespaced policy, a selector keeps to that namespace unless there is one for namespaces too. */
function selects(policy, { selector, namespaceSelector }, endpoint: Endpoint) {
  const { namespace = endpoint.namespace } = policy.metadata;
  const inScope = namespaceSelector
    ? calicoSelector(namespaceSelector)(endpoint.namespaceLabels)
    : namespace === endpoint.namespace;
  return inScope && calicoSelector(selector)(endpoint.labels);
}

function governs(policy, direction: Direction, endpoint: Endpoint) {
  const {
    selector,
    namespaceSelector,
    types,
    ingress,
    egress,
    order: _,
    tier = "default",
    ...others
  } = policy.spec;
  refuseOthers(tier === "default" ? others : { tier });
  const implied = direction === "egress" ? egress?.length : ingress?.length || !egress?.length;
  const applies = types?.length ? types.some((type) => type.toLowerCase() === direction) : implied;
  return applies && selects(policy, { selector, namespaceSelector }, endpoint);
}

/** The matches of a rule's source or destination. One is undefined when no address of the family can meet it. */
function entityMatches(policy, entity, side: "s" | "d", family: Family, endpoints: Endpoint[]) {
  const { selector, namespaceSelector, nets, notNets = [], ports, ...others } = entity ?? {};
  refuseOthers(others);
  const among = (addresses: string[], operator = "") => {
    const own = addresses.filter((address) => familyOf(address) === family);
    return own.length > 0 ? `${family} ${side}addr ${operator} { ${own.join(", ")} }` : undefined;
  };
  const matches = [among(notNets, "!=") ?? ""];
  if (nets?.length) matches.push(among(nets));
  if (selector || namespaceSelector) {
    const chosen = endpoints.filter((endpoint) => selects(policy, { selector, namespaceSelector }, endpoint));
    matches.push(among(chosen.flatMap(({ addresses }) => addresses)));
  }
  if (ports?.length) {
    if (ports.some((port) => /[a-z]/.test(port))) refuseOthers({ "named port": true });
    matches.push(`th ${side}port { ${ports.join(", ").replaceAll(":", "-")} }`);
  }
  return matches;
}

function ruleLines(policy, rule, endpoints: Endpoint[]) {
  const { action, protocol, source, destination, ...others } = rule;
  refuseOthers(others);
  return (["ip", "ip6"] as const).flatMap((family) => {
    const matches = [
      `meta nfproto ${family === "ip" ? "ipv4" : "ipv6"}`,
      protocol ? `meta l4proto ${String(protocol).toLowerCase()}` : "",
      ...entityMatches(policy, source, "s", family, endpoints),
      ...entityMatches(policy, destination, "d", family, endpoints),
    ];
    return matches.includes(undefined) ? [] : [`${matches.join(" ")} ${VERDICTS[action]}`];
  });
}

const byOrder = (a, b) =>
  (a.spec.order ?? Number.MAX_VALUE) - (b.spec.order ?? Number.MAX_VALUE) ||
  a.metadata.name.localeCompare(b.metadata.name);

/**
 * The whole table of one node. A pod that a policy governs gets only what a rule allows. So long as there is any
 * policy, an address of the node's blocks that is no known pod's gets nothing, as a pod does before Felix knows it.
 */
export function nodeRuleset(node: string, blocks: string[], endpoints: Endpoint[], policies) {
  const local = endpoints.filter((endpoint) => endpoint.node === node);
  const chains = (direction: Direction, field: "saddr" | "daddr") => {
    const jumps = [];
    const own = local.map((endpoint, index) => {
      const governing = policies.filter((policy) => governs(policy, direction, endpoint)).toSorted(byOrder);
      const lines = governing.flatMap((policy) =>
        (policy.spec[direction] ?? []).flatMap((rule) => ruleLines(policy, rule, endpoints)),
      );
      jumps.push(
        ...endpoint.addresses.map((one) => `${familyOf(one)} ${field} ${one} goto ${direction}_${index}`),
      );
      return `chain ${direction}_${index} {\n${[...lines, governing.length > 0 ? "drop" : ""].join("\n")}\n}`;
    });
    const unknown =
      policies.length > 0 ? blocks.map((block) => `${familyOf(block)} ${field} ${block} drop`) : [];
    return [...own, `chain ${direction} {\n${[...jumps, ...unknown].join("\n")}\n}`].join("\n");
  };
  // A node always reaches its own pods, so nothing hooks its output.
  return `
    table inet policy_stand_in
    delete table inet policy_stand_in
    table inet policy_stand_in {
      ${chains("egress", "saddr")}
      ${chains("ingress", "daddr")}
      chain forward {
        type filter hook forward priority -5
        ct state established,related accept
        icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
        jump egress
        jump ingress
      }
      chain input {
        type filter hook input priority -5
        ct state established,related accept
        icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept
        iif != lo jump egress
      }
    }`;
}
