import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { IpAddress } from "./network.ts";

const Selection = z
  .object({ namespace: z.string(), labelSelector: z.string(), fieldSelector: z.string() })
  .partial();

const Named = z.object({
  name: z.string(),
  namespace: z.string().default(""),
  creationTimestamp: z.string().default(""),
});

const Port = z.object({
  name: z.string().default(""),
  protocol: z.string().default("TCP"),
  port: z.number().optional(),
});

/** A list that the API may write as null. */
const listOrNull = <T>(item: z.ZodType<T>) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

export const Service = z.object({
  metadata: Named,
  spec: z.object({
    clusterIP: z.string().default("None"),
    clusterIPs: listOrNull(z.string()),
    ports: listOrNull(Port),
  }),
});

export const EndpointSlice = z.object({
  metadata: Named.extend({ labels: z.record(z.string(), z.string()).default({}) }),
  ports: listOrNull(Port),
  endpoints: listOrNull(
    z.object({
      addresses: z.array(z.string()),
      nodeName: z.string().optional(),
      conditions: z.object({ ready: z.boolean().default(true) }).prefault({}),
    }),
  ),
});

const Frontend = z.object({
  address: IpAddress,
  /** The ready ones of that family, each with the port that `port` leads to. */
  endpoints: z.array(
    z.object({ address: IpAddress, port: z.number().optional(), node: z.string().optional() }),
  ),
});

/** A Service with an address that the cluster's own proxy serves. */
export const ServiceRoute = Frontend.extend({
  namespace: z.string(),
  name: z.string(),
  createdAt: z.string(),
  /** Its first TCP port. */
  port: z.number().optional(),
  /** The other family of a dual-stack Service. */
  secondary: Frontend.optional(),
});
export type ServiceRoute = z.infer<typeof ServiceRoute>;

export const inEachFamily = ({ secondary, ...service }: ServiceRoute): ServiceRoute[] =>
  secondary ? [service, { ...service, ...secondary }] : [service];

/** The newest 50 that match, newest first, with at most 20 endpoints each. */
export const serviceRoutes = defineFact({
  name: "service-routes",
  args: Selection,
  value: z.array(ServiceRoute),
  describe: ({ labelSelector, fieldSelector }) =>
    `the Services${labelSelector || fieldSelector ? ` with ${labelSelector ?? fieldSelector}` : ""}`,
});

/** By kind and name: those of the probe pods' namespace, and those of the whole cluster. */
export const networkPolicies = defineFact({
  name: "network-policies",
  args: z.void(),
  value: z.array(z.string()),
  describe: () => "the network policies that may apply to the probe pods",
});

export const proxyHealth = defineFact({
  name: "proxy-health",
  args: z.object({ node: z.string(), address: IpAddress, port: z.number().int() }),
  value: z.enum(["healthy", "unhealthy", "refused", "silent"]),
  describe: ({ node }) => `the health check of kube-proxy on ${node}`,
});

/** Those of the addresses that no iptables, nftables or IPVS rule of the node mentions. */
export const addressesWithoutRules = defineFact({
  name: "addresses-without-rules",
  args: z.object({ node: z.string(), addresses: z.array(IpAddress) }),
  value: z.array(z.string()),
  describe: ({ node }) => `the Service rules of ${node}`,
});

/** The nameservers that the kubelet hands to pods which use the node's DNS, as CoreDNS does. */
export const hostResolvers = defineFact({
  name: "host-resolvers",
  args: z.object({ node: z.string() }),
  value: z.object({ file: z.string(), nameservers: z.array(z.string()) }),
  describe: ({ node }) => `the upstream resolvers of ${node}`,
});

/** The same nameservers, as a pod on the host's network was given them. It needs none of the host's files. */
export const nodeResolvers = defineFact({
  name: "node-resolvers",
  args: z.object({ node: z.string() }),
  value: z.array(z.string()),
  describe: ({ node }) => `the resolvers of ${node}`,
});
