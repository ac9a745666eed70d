import { z } from "zod";
import { defineFact } from "../evidence.ts";
import { familyOf } from "../ip.ts";
import type { ObjectRef } from "../target.ts";
import { Metadata, MetadataWithFieldSets } from "./metadata.ts";
import type { Node } from "./nodes.ts";
import type { Container, DaemonSet } from "./workloads.ts";

/** An install from the v3 CRDs keeps its objects in the second. */
export const CALICO_GROUPS = ["crd.projectcalico.org", "projectcalico.org"];

const CalicoObject = z.object({ apiVersion: z.string(), metadata: Metadata });
type CalicoObject = z.infer<typeof CalicoObject>;

// Older clients write an empty string for "Never".
const TunnelMode = z
  .string()
  .default("Never")
  .overwrite((mode) => mode || "Never");

export const IpPool = CalicoObject.extend({
  spec: z.object({
    cidr: z.string(),
    vxlanMode: TunnelMode,
    ipipMode: TunnelMode,
    blockSize: z.number().optional(),
    disabled: z.boolean().optional(),
    natOutgoing: z.boolean().optional(),
    nodeSelector: z.string().optional(),
  }),
});
export type IpPool = z.infer<typeof IpPool>;

export const FelixConfiguration = CalicoObject.extend({
  metadata: MetadataWithFieldSets,
  spec: z
    .looseObject({ vxlanEnabled: z.boolean().optional(), nodeSelector: z.string().optional() })
    .default({}),
});
export type FelixConfiguration = z.infer<typeof FelixConfiguration>;

export const ClusterInformation = CalicoObject.extend({
  spec: z
    .object({ calicoVersion: z.string(), clusterType: z.string(), datastoreReady: z.boolean() })
    .partial()
    .default({}),
});
export type ClusterInformation = z.infer<typeof ClusterInformation>;

/** `absent` when the CRD is not served. So for the other lists. */
export const ipPools = defineFact({
  name: "calico-ip-pools",
  args: z.void(),
  value: z.array(IpPool),
  describe: () => "Calico's IP pools",
});

export const felixConfigurations = defineFact({
  name: "calico-felix-configurations",
  args: z.void(),
  value: z.array(FelixConfiguration),
  describe: () => "Calico's FelixConfigurations",
});

export const clusterInformation = defineFact({
  name: "calico-cluster-information",
  args: z.void(),
  value: ClusterInformation,
  describe: () => "Calico's ClusterInformation",
});

/** Confirmed blocks only. Under host-local IPAM there are none: use the Node's `podCIDR`. */
export const blockAffinities = defineFact({
  name: "calico-block-affinities",
  args: z.void(),
  value: z.array(z.object({ node: z.string(), cidr: z.string() })),
  describe: () => "the address blocks of Calico's nodes",
});

export const isIpv4Pool = ({ spec }: IpPool): boolean => familyOf(spec.cidr) === "IPv4";

// A disabled pool gives out no new addresses, but its pods still use its tunnel.
export const usesVxlan = (pool: IpPool): boolean => isIpv4Pool(pool) && pool.spec.vxlanMode !== "Never";
export const usesIpip = (pool: IpPool): boolean => isIpv4Pool(pool) && pool.spec.ipipMode !== "Never";

export function calicoRef(kind: string, { apiVersion, metadata: { name, uid } }: CalicoObject): ObjectRef {
  return { apiVersion, kind, plural: `${kind.toLowerCase()}s`, name, uid };
}

/** The DaemonSet that runs Felix, under any installer, Canal included. */
export function calicoNodeSet(sets: DaemonSet[]): DaemonSet | undefined {
  const running = sets.filter(
    ({ metadata, spec }) =>
      metadata.name === "calico-node" ||
      spec.template.spec.containers.some(({ name }) => name === "calico-node"),
  );
  // A move to the operator leaves the old one behind for a while, with ever fewer nodes.
  return running.toSorted((a, b) => b.status.desiredNumberScheduled - a.status.desiredNumberScheduled)[0];
}

/** Of that DaemonSet's pods. */
export function felixContainer(containers: Container[]): Container | undefined {
  return containers.find(({ name }) => name === "calico-node") ?? containers[0];
}

/** A literal value in the calico-node container's template. */
export function calicoNodeVariable(set: DaemonSet, variable: string): string | undefined {
  const container = felixContainer(set.spec.template.spec.containers);
  return container?.env.findLast(({ name }) => name === variable)?.value;
}

/** Canal has Calico's objects, and Flannel's overlay. */
export function isCanal(set: DaemonSet): boolean {
  return calicoNodeVariable(set, "CLUSTER_TYPE")?.includes("canal") ?? false;
}

/** Calico's objects are then in etcd, and no CRD exists by design. */
export function usesEtcd(set: DaemonSet): boolean {
  const datastore = calicoNodeVariable(set, "DATASTORE_TYPE");
  if (datastore) return datastore !== "kubernetes";
  return set.spec.template.spec.containers.some(({ env }) =>
    env.some(({ name }) => name === "ETCD_ENDPOINTS"),
  );
}

/** What calico-node has published about its node. */
export function calicoAddresses({ metadata: { annotations } }: Node) {
  const withPrefix = annotations["projectcalico.org/IPv4Address"];
  return {
    withPrefix,
    address: withPrefix?.split("/")[0],
    vxlanTunnel: annotations["projectcalico.org/IPv4VXLANTunnelAddr"],
    ipipTunnel: annotations["projectcalico.org/IPv4IPIPTunnelAddr"],
  };
}
