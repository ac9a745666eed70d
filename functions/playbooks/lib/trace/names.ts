import { code } from "../../../../shared/domain/advice.ts";
import { nameLookUp, type Stack } from "../../../../shared/domain/facts/trace.ts";
import type { FlowService } from "../../../../shared/domain/facts/trace-objects.ts";
import { Refusal } from "../../../../shared/domain/failure.ts";
import { type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { asAddress, isIpv6, QueryName } from "../../../../shared/domain/ip.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Hop } from "../../../../shared/domain/trace.ts";
import type { RunningCni } from "../adapters.ts";
import type { Admit } from "./admit.ts";
import { toAddress, toService, visibleServices } from "./destination.ts";
import { endOf, type Host } from "./ends.ts";
import { follow, type Outcome, outcome } from "./follow.ts";
import { dropAt, type Flow, holds, labelOf, nameOf, type Source } from "./model.ts";
import { type Site, sitesOf } from "./watch.ts";

/** In the order in which a resolver tries them. */
function candidates(name: string, { search, ndots }: Stack["resolver"]): string[] {
  if (name.endsWith(".")) return [name];
  const searched = search.slice(0, 32).map((domain) => `${name}.${domain.replace(/\.?$/, ".")}`);
  const names = name.split(".").length > ndots ? [`${name}.`, ...searched] : [...searched, `${name}.`];
  return names.filter((one) => QueryName.safeParse(one).success);
}

/** The Service that a name stands for, by the cluster's convention. It serves where no query can be sent. */
export function* serviceNamed(name: string, from: Source): Inquiry<FlowService | undefined> {
  const [service, namespace = from.pod?.metadata.namespace, third = "svc"] = name
    .toLowerCase()
    .replace(/\.$/, "")
    .split(".");
  if (third !== "svc") return undefined;
  return (yield* visibleServices(from)).find((one) => nameOf(one) === `${namespace}/${service}`);
}

const isClusterDns = ({ metadata }: FlowService) =>
  metadata.namespace === "kube-system" &&
  (metadata.labels["k8s-app"] === "kube-dns" || /(kube-|core)dns$/.test(metadata.name));

/** The node, if it holds the address of its pod's resolver. */
const cacheAt = (server: string, from: Source, sites: Site[]) =>
  from.pod && sites.find((site) => !site.pod && holds(site, server));

/** The flow of a query to this resolver. */
function* queryTo(server: string, host: Host, from: Source, sites: Site[]): Inquiry<Flow> {
  const direct = (node?: string): Flow => ({
    from,
    protocol: "udp",
    address: server,
    port: 53,
    backends: [{ address: server, port: 53, node }],
  });
  if (cacheAt(server, from, sites)) return direct(from.node);
  try {
    return yield* toAddress(endOf(host, isIpv6(server)), server, { port: "53", protocol: "udp" });
  } catch (error) {
    // A wrong resolver may be a Service with no such port, or of a family that the sender lacks.
    if (error instanceof Refusal) return direct();
    throw error;
  }
}

interface Asked {
  host: Host;
  from: Source;
  name: string;
  query: Flow;
  admit: Admit;
  sites: Site[];
  cni?: RunningCni;
}

/** The resolver gave no answer, or a failure. Follows the query, and then a node's cache to the cluster's DNS. */
function* whyNoAnswer(
  { host, from, name, query, admit, sites, cni }: Asked,
  status: string,
): Inquiry<Outcome> {
  const server = query.address;
  const dns = (yield* visibleServices(from)).filter(isClusterDns);
  const cache = cacheAt(server, from, sites);
  const addresses = dns.flatMap(({ spec }) => spec.clusterIPs);
  const usesCluster = from.pod?.spec.dnsPolicy.startsWith("ClusterFirst") && !from.pod.spec.hostNetwork;
  if (!status && usesCluster && !cache && addresses.length > 0 && !addresses.includes(server)) {
    const cure = server.startsWith("169.254.")
      ? `That is the address of a node-local DNS cache, and ${from.node} does not hold it. Start the cache there, or set the kubelet's clusterDNS to ${addresses[0]}.`
      : `Set clusterDNS to ${addresses[0]} in the kubelet's config on ${from.node}, restart the kubelet, and make the pod anew.`;
    const summary = `The resolver of ${labelOf(from)} is ${server}, which does not answer. The cluster's DNS Service is at ${listOf(addresses)}.`;
    return outcome({
      drop: dropAt(from, "request", {
        mechanism: "dns",
        rule: `nameserver ${server}`,
        summary,
        cure: [cure],
      }),
    });
  }
  const legs = [yield* follow({ ...query, from: endOf(host, isIpv6(server)), query: name, cni })];
  const upstream = dns.find(({ spec }) => !spec.clusterIPs.includes(server));
  const isLost = ({ drop, unseen }: Outcome) => drop !== null || unseen.length > 0;
  if (cache && upstream && !legs.some(isLost)) {
    // The cache asks the cluster's DNS by TCP, from the node.
    const address = cache.stack.devices
      .flatMap(({ addr_info }) => addr_info)
      .find(
        ({ local, scope }) => scope === "global" && local !== server && isIpv6(local) === isIpv6(server),
      )?.local;
    const onward = yield* toService({ node: from.node, address: address ?? server }, upstream, {
      port: "53",
      protocol: "tcp",
    });
    yield* admit(onward, "resolver");
    legs.push(yield* follow({ ...onward, cni }));
  }
  const hops = legs.flatMap((leg) => leg.hops);
  const lost = legs.find(isLost);
  if (lost)
    return {
      ...lost,
      hops,
      notes: [`This is the path of the DNS query for ${name}, which failed first.`, ...lost.notes],
    };
  const drop = dropAt(undefined, "request", {
    mechanism: "dns",
    rule: `nameserver ${server}: ${status || "no answer"}`,
    summary: `The query for ${name} reaches the resolver ${server}, which ${status ? `answers ${status}` : "does not answer"}.`,
    cure: ["Read the resolver's log, and check the upstream servers to which it forwards this name."],
  });
  return outcome({ hops, drop });
}

/** Looks a name up as the sender would. Gives its address, or how the look-up failed. */
export function* resolve(
  host: Host,
  name: string,
  families: boolean[],
  cni: RunningCni | undefined,
  admit: Admit,
): Inquiry<{ address: string; hop: Hop } | Outcome> {
  const from = endOf(host, families[0] ?? false);
  const { sites } = yield* sitesOf(from, []);
  const { pid, resolver, hosts } = sites[0].stack;
  const found = (address: string, how: string) => ({
    address,
    hop: {
      node: from.node,
      ...(from.pod && { pod: nameOf(from.pod) }),
      direction: "request" as const,
      summary: `${name} is ${address}, says ${how}`,
    },
  });
  const listed = hosts.flatMap(
    ([address = "", ...names]) => (names.includes(name) && asAddress(address)) || [],
  );
  const fixed = listed.find((address) => families.includes(isIpv6(address)));
  if (fixed) return found(fixed, "/etc/hosts");

  const names = candidates(name, resolver);
  const servers = resolver.nameservers.flatMap((one) => asAddress(one) ?? []).slice(0, 3);
  let failure: { query: Flow; status: string; name: string } | undefined;
  for (const server of servers) {
    const query = yield* queryTo(server, host, from, sites);
    yield* admit(query, "resolver");
    let failed: { name: string; status: string } | undefined;
    for (const six of families) {
      const answers = yield* need(
        nameLookUp({ node: from.node, pid, server, type: six ? "AAAA" : "A", names, waitSeconds: 2 }),
      );
      const address = asAddress(answers.flatMap(({ addresses }) => addresses)[0] ?? "");
      if (address) return found(address, `the resolver ${server}`);
      failed = answers.find(({ status }) => status !== "NXDOMAIN" && status !== "NOERROR");
      if (failed) break;
    }
    if (!failed) {
      failure = undefined;
      break;
    }
    failure ??= { query, ...failed };
  }
  if (failure) return yield* whyNoAnswer({ host, from, sites, cni, admit, ...failure }, failure.status);
  const drop = dropAt(undefined, "request", {
    mechanism: "dns",
    rule:
      servers.length > 0
        ? `nameserver ${servers[0]}: no address for ${name}`
        : "no nameserver in /etc/resolv.conf",
    summary:
      servers.length > 0
        ? `The resolver of ${labelOf(from)} has no address for ${listOf(names)}`
        : `There is no resolver in ${labelOf(from)}.`,
    cure: [
      "Check the name. A Service in another namespace needs that namespace after its name:",
      code("kubectl get services --all-namespaces"),
    ],
  });
  return outcome({ drop });
}
