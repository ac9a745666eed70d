import { code } from "../../../../shared/domain/advice.ts";
import { DnsName, nameLookUp, type Stack } from "../../../../shared/domain/facts/trace.ts";
import type { FlowService } from "../../../../shared/domain/facts/trace-objects.ts";
import { type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import type { Hop } from "../../../../shared/domain/trace.ts";
import type { RunningCni } from "../adapters.ts";
import { asAddress, isSix } from "./addresses.ts";
import { toAddress, toService, visibleServices } from "./destination.ts";
import { endOf, type Host } from "./ends.ts";
import { follow, type Outcome, outcome } from "./follow.ts";
import { dropAt, holds, labelOf, nameOf, type Source } from "./model.ts";
import { type Site, sitesOf } from "./watch.ts";

/** In the order in which a resolver tries them. */
function candidates(name: string, { search, ndots }: Stack["resolver"]): string[] {
  if (name.endsWith(".")) return [name];
  const searched = search.slice(0, 32).map((domain) => `${name}.${domain.replace(/\.?$/, ".")}`);
  const names = name.split(".").length > ndots ? [`${name}.`, ...searched] : [...searched, `${name}.`];
  return names.filter((one) => DnsName.safeParse(one).success);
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

interface Asked {
  host: Host;
  from: Source;
  name: string;
  server: string;
  sites: Site[];
  cni?: RunningCni;
}

/** The resolver gave no answer, or a failure. Follows the query, and then a node's cache to the cluster's DNS. */
function* whyNoAnswer({ host, from, name, server, sites, cni }: Asked, status: string): Inquiry<Outcome> {
  const dns = (yield* visibleServices(from)).filter(isClusterDns);
  const node = sites.find(({ pod }) => !pod);
  const isCache = from.pod !== undefined && node !== undefined && holds(node, server);
  const addresses = dns.flatMap(({ spec }) => spec.clusterIPs);
  const usesCluster = from.pod?.spec.dnsPolicy.startsWith("ClusterFirst") && !from.pod.spec.hostNetwork;
  if (!status && usesCluster && !isCache && addresses.length > 0 && !addresses.includes(server)) {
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
  const sender = endOf(host, isSix(server));
  const query = isCache
    ? {
        from: sender,
        protocol: "udp" as const,
        address: server,
        port: 53,
        backends: [{ address: server, port: 53, node: from.node }],
      }
    : yield* toAddress(sender, server, { port: "53", protocol: "udp" });
  const legs = [yield* follow({ ...query, query: name, cni })];
  const upstream = dns.find(({ spec }) => !spec.clusterIPs.includes(server));
  const isLost = ({ drop, unseen }: Outcome) => drop !== null || unseen.length > 0;
  if (isCache && upstream && !legs.some(isLost)) {
    // The cache asks the cluster's DNS by TCP, from the node.
    const address = node.stack.devices
      .flatMap(({ addr_info }) => addr_info)
      .find(
        ({ local, scope }) => scope === "global" && local !== server && isSix(local) === isSix(server),
      )?.local;
    legs.push(
      yield* follow({
        ...(yield* toService({ node: from.node, address: address ?? server }, upstream, {
          port: "53",
          protocol: "tcp",
        })),
        cni,
      }),
    );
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
  const fixed = listed.find((address) => families.includes(isSix(address)));
  if (fixed) return found(fixed, "/etc/hosts");

  const names = candidates(name, resolver);
  const servers = resolver.nameservers.flatMap((one) => asAddress(one) ?? []).slice(0, 3);
  let failure: { server: string; status: string; name: string } | undefined;
  for (const server of servers) {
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
    failure ??= { server, ...failed };
  }
  if (failure) return yield* whyNoAnswer({ host, from, sites, cni, ...failure }, failure.status);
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
