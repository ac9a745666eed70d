import { listTranslations } from "../../shared/clients/commands/conntrack.ts";
import type { KubeReader } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { type UdpService, udpServices, udpTranslations } from "../../shared/domain/facts/conntrack.ts";
import { IpAddress } from "../../shared/domain/facts/network.ts";
import { EndpointSlice, Service } from "../../shared/domain/facts/services.ts";
import { familyOf } from "../../shared/domain/ip.ts";
import { defineProbe } from "../worker/probe.ts";
import { commandProbe } from "./command-probe.ts";

const SERVICE_NAME = "kubernetes.io/service-name";
const MOST_SERVICES = 100;

async function listUdpServices(kube: KubeReader): Promise<UdpService[]> {
  const labelSelector = "!service.kubernetes.io/service-proxy-name";
  const listed = await kube.list({ groups: [""], plural: "services" }, Service, { labelSelector });
  // The oldest come first, which keeps the cluster's DNS among them.
  const services = (listed === absent ? [] : listed)
    .filter(({ spec }) => spec.clusterIP !== "None" && spec.ports.some(({ protocol }) => protocol === "UDP"))
    .toSorted((a, b) => a.metadata.creationTimestamp.localeCompare(b.metadata.creationTimestamp))
    .slice(0, MOST_SERVICES);
  if (services.length === 0) return [];
  const slices = await kube.list({ groups: ["discovery.k8s.io"], plural: "endpointslices" }, EndpointSlice, {
    labelSelector: `${SERVICE_NAME} in (${[...new Set(services.map(({ metadata }) => metadata.name))]})`,
  });
  return services.flatMap(({ metadata: { namespace, name }, spec }) => {
    const ports = spec.ports.flatMap(({ protocol, port }) => (protocol === "UDP" && port) || []);
    const all = (slices === absent ? [] : slices)
      .filter(({ metadata }) => metadata.namespace === namespace && metadata.labels[SERVICE_NAME] === name)
      .flatMap(({ endpoints }) => endpoints);
    const addresses = [...new Set([spec.clusterIP, ...spec.clusterIPs])];
    return addresses
      .filter((address) => IpAddress.safeParse(address).success)
      .map((address) => {
        const own = all.filter(({ addresses: [first = ""] }) => familyOf(first) === familyOf(address));
        const hasReady = own.some(({ conditions }) => conditions.ready);
        return { namespace, name, address, ports, hasReady, endpoints: own.flatMap((one) => one.addresses) };
      });
  });
}

export const conntrackProbes = [
  defineProbe(udpServices, "api", (_, { kube }) => listUdpServices(kube)),
  commandProbe(udpTranslations, ({ addresses }) => listTranslations(addresses)),
];
