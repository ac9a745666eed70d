import { CalicoRule, EntityRule } from "../../../../shared/domain/facts/network-policy.ts";
import { isAddressOrCidr, isIpv6, isWithin } from "../../../../shared/domain/ip.ts";
import { type Endpoint, selects } from "./endpoint.ts";
import { allOf, anyOf, type Match, not } from "./match.ts";

/** The first packet of a flow. Policies are stateful, so its replies need no rule. */
export interface Packet {
  from: Endpoint;
  to: Endpoint;
  protocol: "tcp" | "udp" | "icmp";
  port?: number;
}

function hasProtocol(wanted: string | number, { protocol, to }: Packet): boolean {
  const icmp = isIpv6(to.address) ? ["icmpv6", "58"] : ["icmp", "1"];
  return { tcp: ["tcp", "6"], udp: ["udp", "17"], icmp }[protocol].includes(String(wanted).toLowerCase());
}

function isEcho({ type, code }: NonNullable<CalicoRule["icmp"]>, { protocol, to }: Packet): boolean {
  return protocol === "icmp" && (type === undefined || type === (isIpv6(to.address) ? 128 : 8)) && !code;
}

function matchesNet(net: string, address: string): Match {
  if (!isAddressOrCidr(net)) return { doubt: `${net} is not a range of addresses` };
  if (!isAddressOrCidr(address)) return { doubt: "The address of one end is not known" };
  return isWithin(address, net);
}

function matchesNets({ nets, notNets }: EntityRule, { address }: Endpoint): Match {
  const within = (list: string[]) => anyOf(list.map((net) => matchesNet(net, address)));
  return allOf([
    !nets?.length || within(nets),
    // Felix leaves out a rule whose ranges are all of the other family, even negated ones.
    !notNets?.length || (notNets.some((net) => isIpv6(net) === isIpv6(address)) && not(within(notNets))),
  ]);
}

function hasPort(wanted: string | number, end: Endpoint, port: number | undefined, packet: Packet): Match {
  if (packet.protocol === "icmp") return false;
  if (port === undefined) return { doubt: "A rule asks for a port that is not known before the flow starts" };
  const [, first, last = first] = /^(\d+)(?::(\d+))?$/.exec(String(wanted)) ?? [];
  if (first) return port >= Number(first) && port <= Number(last);
  if (!end.workload) return false;
  const { ports, name } = end.workload;
  if (!ports) return { doubt: `The port ${wanted} of ${name} could not be looked up` };
  return ports.some((own) => own.name === wanted && own.port === port && hasProtocol(own.protocol, packet));
}

function matchesSelectors(entity: EntityRule, { workload }: Endpoint, namespace: string | undefined): Match {
  const { selector, notSelector, namespaceSelector, serviceAccounts } = entity;
  const names = serviceAccounts?.names ?? [];
  // Any selector, even a negated one, confines a namespaced policy's rule to pods.
  const onlyPods =
    selector ||
    namespaceSelector ||
    names.length > 0 ||
    serviceAccounts?.selector ||
    (namespace && notSelector);
  if (!workload) return !onlyPods;
  const { labels } = workload;
  return allOf([
    namespaceSelector
      ? selects(namespaceSelector, labels.namespace)
      : !onlyPods || !namespace || namespace === workload.namespace,
    selects(selector, labels.pod),
    !notSelector || not(selects(notSelector, labels.pod)),
    selects(serviceAccounts?.selector, labels.serviceAccount),
    names.length === 0 ||
      selects(`projectcalico.org/name in {'${names.join("','")}'}`, labels.serviceAccount),
  ]);
}

function hasOnlyKnownFields(given: object, known: object): Match {
  const field = Object.keys(given).find((key) => !Object.hasOwn(known, key));
  return !field || { doubt: `A rule has the field "${field}", which kubemend does not evaluate` };
}

/** Follows libcalico-go's updateprocessors/rules.go. `namespace` is the policy's, if it has one. */
export function matchesRule(rule: CalicoRule, packet: Packet, namespace: string | undefined): Match {
  const matchesEnd = (entity: EntityRule | undefined, end: Endpoint, port?: number): Match => {
    if (!entity) return true;
    const among = (ports: (string | number)[]) => anyOf(ports.map((one) => hasPort(one, end, port, packet)));
    return allOf([
      hasOnlyKnownFields(entity, EntityRule.shape),
      matchesNets(entity, end),
      matchesSelectors(entity, end, namespace),
      !entity.ports?.length || among(entity.ports),
      !entity.notPorts?.length || not(among(entity.notPorts)),
    ]);
  };
  return allOf([
    hasOnlyKnownFields(rule, CalicoRule.shape),
    !rule.ipVersion || rule.ipVersion === (isIpv6(packet.to.address) ? 6 : 4),
    !rule.protocol || hasProtocol(rule.protocol, packet),
    !rule.notProtocol || !hasProtocol(rule.notProtocol, packet),
    !rule.icmp || isEcho(rule.icmp, packet),
    !rule.notICMP || !isEcho(rule.notICMP, packet),
    matchesEnd(rule.source, packet.from),
    matchesEnd(rule.destination, packet.to, packet.port),
  ]);
}
