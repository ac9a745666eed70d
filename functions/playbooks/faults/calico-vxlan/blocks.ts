import { blockAffinities, calicoAddresses, type IpPool } from "../../../../shared/domain/facts/calico.ts";
import { type Node, podCidrsOf } from "../../../../shared/domain/facts/nodes.ts";
import { type Inquiry, orElse, readList } from "../../../../shared/domain/inquiry.ts";
import { inFamily, isWithin } from "../../../../shared/domain/ip.ts";

/** A range of a VXLAN pool that lives on one node. */
export interface Block {
  node: string;
  cidr: string;
  pool: IpPool;
}

/**
 * The blocks in these pools. Host-local IPAM records none, so each node's tunnel address, or else its pod
 * CIDR, stands in. `recorded` says that Calico keeps records, so that an empty list means the pools are unused.
 */
export function* blocksIn(pools: IpPool[], nodes: Node[]): Inquiry<{ blocks: Block[]; recorded: boolean }> {
  const affinities = yield* orElse(readList(blockAffinities()), () => []);
  const tunnels = nodes.map((node) => ({
    node: node.metadata.name,
    cidr: calicoAddresses(node).vxlanTunnel ?? inFamily(podCidrsOf(node), "IPv4") ?? "",
  }));
  const recorded = affinities.length > 0;
  const blocks = (recorded ? affinities : tunnels).flatMap((block) => {
    const pool = pools.find(({ spec }) => isWithin(block.cidr, spec.cidr));
    return pool ? { ...block, pool } : [];
  });
  return { blocks, recorded };
}
