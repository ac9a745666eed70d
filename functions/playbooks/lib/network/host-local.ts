import { z } from "zod";
import { absent } from "../../../../shared/domain/evidence.ts";
import {
  type CniConfig,
  cniConfigs,
  hostLocalLeases,
  type Lease,
  sandboxIds,
} from "../../../../shared/domain/facts/cni-state.ts";
import { nodes } from "../../../../shared/domain/facts/nodes.ts";
import { podsOn } from "../../../../shared/domain/facts/workloads.ts";
import { type NoFault, unsure } from "../../../../shared/domain/finding.ts";
import { all, given, type Inquiry, read, readList } from "../../../../shared/domain/inquiry.ts";
import { Duration } from "../../../../shared/domain/time.ts";
import { CNIS } from "../../cni/index.ts";
import { multus } from "../../cni/others.ts";
import { commandsFor, distributionOf } from "../../distributions/index.ts";
import type { Cni } from "../adapters.ts";
import { firstReading } from "../readings.ts";
import { configFolder } from "./running-cni.ts";
import { quoted, type SandboxError } from "./sandbox-errors.ts";

const LEASES = "/var/lib/cni/networks";
const HOST_LOCAL_FULL = /no IP addresses available in range set/;
/** A sandbox's error when no address is left, whichever plugin hands them out. */
export const NO_ADDRESS = new RegExp(
  [HOST_LOCAL_FULL, ...CNIS.flatMap(({ ipam }) => ipam?.full ?? [])].map(({ source }) => source).join("|"),
);

export type NamedIpam = NonNullable<Cni["ipam"]> & { name: string };

/** The CNI whose own IPAM gave this error. There is none for the host-local plugin. */
export function ipamBehind({ message }: SandboxError): NamedIpam | undefined {
  const cni = CNIS.find(({ ipam }) => ipam?.full.test(message));
  return cni?.ipam && { name: cni.name, ...cni.ipam };
}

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

/** Multus keeps no leases. It names the network that does, or else hands pods to the next config. */
function networkOf(configs: CniConfig[]): string | undefined {
  const own = configs.find(({ type = "" }) => !multus.pluginTypes.includes(type));
  return configs[0]?.delegate ?? own?.network;
}

/** For a node whose range is full, by its plugin's word. Undefined if its leases are not where they are sought. */
export function* hostLocalOn(node: string, reading = firstReading): Inquiry<HostLocal | undefined> {
  const network = networkOf(yield* readList(cniConfigs({ node, folder: yield* configFolder(node) })));
  if (!network || !/^\w[\w.-]*$/.test(network)) return undefined;
  const folder = `${LEASES}/${network}`;
  // The leases come first: a pod made after them cannot then look like a leak.
  const leases = yield* read(reading(hostLocalLeases({ node, folder })));
  if (leases === absent || leases.length === 0) return undefined;
  const { noShell } = distributionOf(yield* readList(nodes()));
  const [pods, listed] = yield* all([
    readList(reading(podsOn(node))),
    noShell ? given(absent) : read(reading(sandboxIds({ node }))),
  ]);
  const sandboxes = typeof listed === "symbol" ? undefined : listed;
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

export function leasesNotFound(error: SandboxError): NoFault {
  const { where, list } = commandsFor(error.node);
  return unsure(
    `The pod range of ${error.node.metadata.name} is full, and its leases were not found`,
    `Compare them with the node's pods. They are under ipam.dataDir, if the CNI config sets it. ${where}, run: ${list(LEASES)}`,
    { evidence: [quoted(error)] },
  );
}
