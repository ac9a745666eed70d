import { isFlowBased, links } from "../../../../shared/domain/facts/network.ts";
import { addressOf, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import { belongsTo, type Pod, podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, need, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { type Family, familyOf, isWithin } from "../../../../shared/domain/ip.ts";
import { findCni } from "../../cni/index.ts";
import { distributionOf } from "../../distributions/index.ts";
import type { RunningCni, TunnelRecord } from "../adapters.ts";
import { isAmong } from "../links.ts";

export function* agentOn({ set }: RunningCni, node: string): Inquiry<Pod | undefined> {
  const pods = yield* readList(podsOn(node));
  return set && pods.find((pod) => belongsTo(pod, set) && !pod.metadata.deletionTimestamp);
}

/** Where the CNI's agent writes its config. */
export function* configFolder(node: string): Inquiry<string> {
  const volumes = (yield* findCni())?.set?.spec.template.spec.volumes ?? [];
  const paths = volumes.flatMap(({ hostPath }) => hostPath?.path.replace(/\/$/, "") ?? []);
  const cluster = yield* readList(nodes());
  const own = cluster.find(({ metadata }) => metadata.name === node);
  return (
    paths.find((path) => path.endsWith("/net.d")) ?? distributionOf(cluster).cniConfigFolder(own, cluster)
  );
}

/** Whether the cluster's CNI cannot have given a new pod on that node this address. */
export function* isForeign(node: Node, address: string): Inquiry<boolean> {
  const cni = yield* findCni();
  const known = cni?.podRanges ? yield* cni.podRanges(node) : [];
  const ranges = known.filter((range) => familyOf(range) === familyOf(address));
  if (ranges.length > 0 && !ranges.some((range) => isWithin(address, range))) return true;
  return cni?.isAstray ? yield* orElse(cni.isAstray(node, address), () => false) : false;
}

export interface Vxlan {
  cni: RunningCni;
  records: Map<string, TunnelRecord>;
}

/** Where the cluster keeps no record, the CNI's one flow-based device on a node is its own: it only has to be up. */
function* ownRecord({ devices = [] }: RunningCni, node: Node): Inquiry<[string, TunnelRecord][]> {
  const [{ name }, published] = [node.metadata, addressOf(node)];
  const found = devices.length > 0 ? yield* need(links({ node: name })) : [];
  const [link, ...others] = found.filter((one) => isFlowBased(one) && isAmong(devices, one));
  if (!link?.address || others.length > 0 || !published) return [];
  return [
    [
      name,
      { device: link.ifname, mac: link.address, tunnelAddress: published, published, holdsPublished: false },
    ],
  ];
}

/** Undefined unless the cluster keeps records of a VXLAN overlay, or the nodes in `tried` show a flow-based tunnel. */
export function* findVxlan(family: Family = "IPv4", tried: readonly Node[] = []): Inquiry<Vxlan | undefined> {
  const cni = yield* findCni();
  if (!cni) return undefined;
  const records = new Map(
    cni.tunnels
      ? yield* cni.tunnels(cni, family)
      : (yield* all(tried.map((node) => ownRecord(cni, node)))).flat(),
  );
  return records.size > 0 ? { cni, records } : undefined;
}
