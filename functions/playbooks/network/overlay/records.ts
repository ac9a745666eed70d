import { createHash } from "node:crypto";
import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import {
  calicoAddresses,
  calicoNodeSet,
  ipPools,
  isCanal,
  usesVxlan,
} from "../../../../shared/domain/facts/calico.ts";
import { type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { configMapKey } from "../../../../shared/domain/facts/settings.ts";
import {
  belongsTo,
  type DaemonSet,
  daemonSets,
  type Pod,
  podsOn,
} from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";
import { isWithin } from "../../../../shared/domain/ipv4.ts";
import { DEVICE, vxlanSwitches } from "../../calico-vxlan/switch.ts";
import { felixSetting } from "../../cni/felix-setting.ts";

const FLANNEL = "flannel.alpha.coreos.com";

export interface Cni {
  name: "Calico" | "Canal" | "Flannel";
  /** k3s has none: it runs Flannel in its own process. */
  set?: DaemonSet;
}

export const flannelContainer = ({ spec }: DaemonSet) =>
  spec.template.spec.containers.find(({ name }) => name.includes("flannel"));

/** Annotations outlive a CNI, so they alone never say which one runs. */
export function* findCni(): Inquiry<Cni | undefined> {
  const [sets, cluster] = yield* all([readList(daemonSets()), readList(nodes())]);
  const calico = calicoNodeSet(sets);
  if (calico) return { name: isCanal(calico) || flannelContainer(calico) ? "Canal" : "Calico", set: calico };
  const flannel = sets.find((set) => flannelContainer(set) && set.status.desiredNumberScheduled > 0);
  if (flannel) return { name: "Flannel", set: flannel };
  const args = cluster.flatMap(({ metadata }) => metadata.annotations["k3s.io/node-args"] ?? []);
  return args.length > 0 && !args.some((words) => /"--flannel-backend", ?"none"/.test(words))
    ? { name: "Flannel" }
    : undefined;
}

export function* agentOn({ set }: Cni, node: string): Inquiry<Pod | undefined> {
  const pods = yield* readList(podsOn(node));
  return set && pods.find((pod) => belongsTo(pod, set) && !pod.metadata.deletionTimestamp);
}

/** The address to which a node's peers send its pods' traffic. */
export function publishedAddress({ name }: Cni, node: Node): string | undefined {
  const address =
    name === "Calico" ? calicoAddresses(node).address : node.metadata.annotations[`${FLANNEL}/public-ip`];
  return z.ipv4().safeParse(address).data;
}

/** Whether the cluster's CNI cannot have given out this address. */
export function* isForeign(node: Node, address: string): Inquiry<boolean> {
  const cni = yield* findCni();
  const pools = cni?.name === "Calico" ? (yield* readList(ipPools())).map(({ spec }) => spec.cidr) : [];
  const ranges = cni ? [...pools, ...(node.spec.podCIDR ? [node.spec.podCIDR] : [])] : [];
  return !address.includes(":") && ranges.length > 0 && !ranges.some((range) => isWithin(address, range));
}

/** What the cluster says a node's VXLAN device should be. A field that cannot be known is left out. */
export interface TunnelRecord {
  device: string;
  vni?: number;
  port?: number;
  mac: string;
  tunnelAddress: string;
  published: string;
  /** Behind NAT, Flannel publishes an address that the node does not hold. */
  holdsPublished: boolean;
}

function parsed<T>(text: string | undefined, schema: z.ZodType<T>): T | undefined {
  try {
    return schema.parse(JSON.parse(text ?? ""));
  } catch {
    return undefined;
  }
}

const BackendData = z.object({ VNI: z.number().default(1), VtepMAC: z.string() });
const NetConf = z.object({ Backend: z.object({ Port: z.number().optional() }) });

function* flannelPort({ set }: Cni): Inquiry<number | undefined> {
  const namespace = set?.metadata.namespace ?? "";
  for (const { configMap } of set?.spec.template.spec.volumes ?? []) {
    if (!configMap) continue;
    const found = yield* orElse(
      read(configMapKey({ namespace, name: configMap.name, key: "net-conf.json" })),
      () => absent,
    );
    const conf = typeof found === "symbol" ? undefined : parsed(found.value, NetConf);
    // With no port of its own Flannel takes the kernel's, which a module parameter can change.
    if (conf) return conf.Backend.Port || undefined;
  }
  return undefined;
}

function* flannelRecords(cni: Cni): Inquiry<[string, TunnelRecord][]> {
  const port = yield* flannelPort(cni);
  return (yield* readList(nodes())).flatMap((node): [string, TunnelRecord][] => {
    const { name, annotations } = node.metadata;
    const data = parsed(annotations[`${FLANNEL}/backend-data`], BackendData);
    const [published, tunnelAddress] = [publishedAddress(cni, node), node.spec.podCIDR?.split("/")[0]];
    if (annotations[`${FLANNEL}/backend-type`] !== "vxlan" || !data || !published || !tunnelAddress)
      return [];
    const holdsPublished =
      !annotations[`${FLANNEL}/public-ip-overwrite`] &&
      !node.status.addresses.some(({ type, address }) => type === "ExternalIP" && address === published);
    const mac = data.VtepMAC.toLowerCase();
    return [
      [
        name,
        { device: `flannel.${data.VNI}`, vni: data.VNI, port, mac, tunnelAddress, published, holdsPublished },
      ],
    ];
  });
}

function calicoMac({ metadata: { name, annotations } }: Node): string {
  const digest = createHash("sha1").update(name).digest("hex");
  const derived = `66${digest.slice(0, 10).replace(/../g, ":$&")}`;
  return annotations["projectcalico.org/VXLANTunnelMACAddr"]?.toLowerCase() ?? derived;
}

function* felixNumbers(setting: string, byDefault: number): Inquiry<Map<string, number | undefined>> {
  const found = yield* felixSetting(setting);
  return new Map(
    found.map(({ node, source, value }) => [
      node.metadata.name,
      source.layer === "unknown" ? undefined : Number(value) || byDefault,
    ]),
  );
}

function* calicoRecords(cni: Cni): Inquiry<[string, TunnelRecord][]> {
  if (!(yield* readList(ipPools())).some(usesVxlan)) return [];
  const [switches, vnis, ports] = yield* all([
    vxlanSwitches(),
    felixNumbers("VXLANVNI", 4096),
    felixNumbers("VXLANPort", 4789),
  ]);
  // Where Felix has VXLAN off, or may have, no device is due.
  return switches.flatMap(({ name, node, enabled }): [string, TunnelRecord][] => {
    const [published, tunnelAddress] = [publishedAddress(cni, node), calicoAddresses(node).vxlanTunnel];
    if (!enabled || !published || !tunnelAddress) return [];
    const record = { device: DEVICE, vni: vnis.get(name), port: ports.get(name), mac: calicoMac(node) };
    return [[name, { ...record, tunnelAddress, published, holdsPublished: true }]];
  });
}

export interface Vxlan {
  cni: Cni;
  records: Map<string, TunnelRecord>;
}

/** Undefined unless Calico, Canal or Flannel runs a VXLAN overlay. */
export function* findVxlan(): Inquiry<Vxlan | undefined> {
  const cni = yield* findCni();
  if (!cni) return undefined;
  const records = new Map(yield* cni.name === "Calico" ? calicoRecords(cni) : flannelRecords(cni));
  return records.size > 0 ? { cni, records } : undefined;
}
