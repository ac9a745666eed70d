import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import { ipPools, isIpv4Pool } from "../../../../shared/domain/facts/calico.ts";
import {
  calicoAllocations,
  cniConfigs,
  hostLocalLeases,
  type Lease,
  sandboxIds,
} from "../../../../shared/domain/facts/cni-state.ts";
import { podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { all, type Inquiry, orElse, read, readList } from "../../../../shared/domain/inquiry.ts";
import { isWithin } from "../../../../shared/domain/ipv4.ts";
import { Duration } from "../../../../shared/domain/time.ts";
import { firstReading } from "../survey/legs.ts";
import { configFolder } from "./refusals.ts";

export const HOST_LOCAL_FULL = /no IP addresses available in range set/;
export const CALICO_FULL = /Assigned 0 out of \d+ requested IPv4 addresses/;
export const NO_ADDRESS = new RegExp(`${HOST_LOCAL_FULL.source}|${CALICO_FULL.source}`);

export const IpamSettings = z.strictObject({
  settle: Duration.prefault("10s"),
  /** A younger lease may belong to a pod that has not reported its address yet. */
  grace: Duration.prefault("5m"),
});

export interface HostLocal {
  folder: string;
  leases: Lease[];
  /** Leases that no pod of the node has, nor, where the runtime can be asked, any sandbox. */
  unowned: Lease[];
  askedRuntime: boolean;
}

export function* hostLocalOn(node: string, reading = firstReading): Inquiry<HostLocal | undefined> {
  const [config] = yield* readList(cniConfigs({ node, folder: yield* configFolder() }));
  if (!config?.network || !/^\w[\w.-]*$/.test(config.network)) return undefined;
  const folder = `/var/lib/cni/networks/${config.network}`;
  // The leases come first: a pod made after them cannot then look like a leak.
  const leases = yield* read(reading(hostLocalLeases({ node, folder })));
  if (leases === absent) return undefined;
  const [pods, sandboxes] = yield* all([
    readList(reading(podsOn(node))),
    orElse(readList(reading(sandboxIds({ node }))), () => undefined),
  ]);
  const held = new Set(pods.map(({ status }) => status.podIP));
  // The API is read for a pod's first address only, so on two stacks its sandbox vouches for the other.
  const alive = new Set([
    ...(sandboxes ?? []),
    ...leases.filter(({ address }) => held.has(address)).map(({ sandbox }) => sandbox),
  ]);
  return {
    folder,
    leases,
    unowned: leases.filter(({ sandbox }) => !alive.has(sandbox)),
    askedRuntime: sandboxes !== undefined,
  };
}

const sizeOf = (cidr: string) => 2 ** (32 - Number(cidr.split("/")[1]));

export function* calicoUsage(reading = firstReading) {
  const [pools, blocks] = yield* all([readList(ipPools()), readList(reading(calicoAllocations()))]);
  const open = pools.filter((pool) => isIpv4Pool(pool) && !pool.spec.disabled);
  const inUse = blocks.filter(({ cidr }) => open.some(({ spec }) => isWithin(cidr, spec.cidr)));
  return {
    pools: open,
    capacity: open.reduce((sum, { spec }) => sum + sizeOf(spec.cidr), 0),
    used: inUse.reduce((sum, { used }) => sum + used, 0),
    orphans: inUse.flatMap(({ orphans }) => orphans),
  };
}
