import type { FailedEvidence } from "../../../../shared/domain/evidence.ts";
import type { Node } from "../../../../shared/domain/facts/nodes.ts";
import { type ServiceRoute, serviceRoutes } from "../../../../shared/domain/facts/services.ts";
import { addressIn, type Check, type ProbePod } from "../../../../shared/domain/facts/traffic.ts";
import { type DaemonSet, daemonSets, type Pod, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { familyOf } from "../../../../shared/domain/ip.ts";
import { CNIS, isAgentOf } from "../../cni/index.ts";
import { dnsService } from "../cluster-dns.ts";
import type { Attempt } from "../traffic.ts";

const API_SERVICE = { namespace: "default", fieldSelector: "metadata.name=kubernetes" };
const MOST_DNS_PODS = 3;

export interface KnownServices {
  api?: ServiceRoute;
  dns?: ServiceRoute;
  unchecked: string[];
  servicesLack?: FailedEvidence;
}

export const serviceName = ({ namespace, name }: Pick<ServiceRoute, "namespace" | "name">): string =>
  `${namespace}/${name}`;

/** kubeadm and RKE2 each give it one of these labels. */
export const PROXY_LABELS = ["k8s-app", "component"];

export function isKubeProxy({ metadata: { namespace, labels } }: Pod): boolean {
  return namespace === "kube-system" && PROXY_LABELS.some((key) => labels[key] === "kube-proxy");
}

function* hasProxy(nodes: readonly Node[]): Inquiry<boolean> {
  const servesServices = (set: DaemonSet) =>
    set.metadata.name.includes("kube-proxy") ||
    CNIS.some((cni) => cni.replacesKubeProxy && isAgentOf(cni, set));
  if ((yield* readList(daemonSets())).some(servesServices)) return true;
  const pods = yield* all(nodes.map(({ metadata }) => readList(podsOn(metadata.name))));
  return pods.flat().some(isKubeProxy);
}

function* lookUpServices(nodes: readonly Node[]): Inquiry<KnownServices> {
  const dns = yield* dnsService();
  if (!dns && !(yield* hasProxy(nodes))) {
    return {
      unchecked: ["Services and DNS: the cluster has no DNS Service, and no kube-proxy or replacement."],
    };
  }
  const [api] = yield* readList(serviceRoutes(API_SERVICE));
  return { api, dns, unchecked: dns ? [] : ["DNS: the cluster has no DNS Service."] };
}

/** The Services to try. Only the cluster's own are used: a stray connection can upset an application. */
export function findServices(nodes: readonly Node[]): Inquiry<KnownServices> {
  return orElse(lookUpServices(nodes), (lack) => ({
    unchecked: [`Services and DNS: ${lack.reason}. ${lack.remedy}`],
    servicesLack: lack,
  }));
}

/** A name that every cluster's DNS knows. */
export const apiServerName = (pod?: ProbePod): string =>
  `kubernetes.default.svc.${pod?.clusterDomain ?? "cluster.local"}`;

export function lookUp(
  name: string,
  address: string,
  port = 53,
  kind: "dns-udp" | "dns-tcp" = "dns-udp",
): Check {
  return { kind, address, port, name };
}

/** A connection to the Service's address, and one straight to an endpoint as a control. */
export function connectAttempts(service: ServiceRoute): Attempt[] {
  const [to, endpoint] = [serviceName(service), service.endpoints[0]];
  if (!service.port || !endpoint?.port) return [];
  return [
    { to, path: "Service TCP", check: { kind: "connect", address: service.address, port: service.port } },
    {
      to,
      path: "Service endpoint TCP",
      check: { kind: "connect", address: endpoint.address, port: endpoint.port },
    },
  ];
}

function dnsAttempts(pod: ProbePod, dns: ServiceRoute): Attempt[] {
  const [to, name] = [serviceName(dns), apiServerName(pod)];
  const attempts: Attempt[] = [{ to, path: "DNS Service UDP", check: lookUp(name, dns.address) }];
  const { secondary } = dns;
  if (secondary?.endpoints.length && addressIn(pod, familyOf(secondary.address)))
    attempts.push({ to, path: "DNS Service UDP", check: lookUp(name, secondary.address) });
  if (dns.port)
    attempts.push({ to, path: "DNS Service TCP", check: lookUp(name, dns.address, 53, "dns-tcp") });
  for (const { address, port } of dns.endpoints.slice(0, MOST_DNS_PODS)) {
    attempts.push({ to: address, path: "DNS pod UDP", check: lookUp(name, address, port) });
  }
  if (pod.clusterDomain && pod.nameserver && pod.nameserver !== dns.address) {
    attempts.push({ to: pod.nameserver, path: "DNS cache UDP", check: lookUp(name, pod.nameserver) });
  }
  return attempts;
}

export function serviceAttempts(pod: ProbePod, { api, dns }: KnownServices): Attempt[] {
  return [...(api ? connectAttempts(api) : []), ...(dns ? dnsAttempts(pod, dns) : [])];
}
