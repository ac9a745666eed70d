import {
  type DeviceAddresses,
  fdb,
  isFlowBased,
  isUp,
  type Link,
  links,
  TABLES,
} from "../../../../shared/domain/facts/network.ts";
import { type NoFault, notApplicable, skipped } from "../../../../shared/domain/finding.ts";
import { all, type Inquiry, need } from "../../../../shared/domain/inquiry.ts";
import { familyOf, routeFinder } from "../../../../shared/domain/ip.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import type { TunnelRecord } from "../adapters.ts";
import { nameOf } from "../nodes.ts";
import { firstReading } from "../readings.ts";
import { endsOf, isDead, noSymptom, type Pair, pairsOf } from "./pairs.ts";
import type { Vxlan } from "./running-cni.ts";
import { findVxlan, isForeign } from "./running-cni.ts";
import { type Survey, survey } from "./survey.ts";

/** Pairs of nodes that should be joined by VXLAN, and pass nothing. */
export interface DeadTunnels extends Vxlan {
  survey: Survey;
  pairs: Pair[];
}

/** The symptom of the VXLAN playbooks, or their verdict when it is not there. */
export function* deadTunnels(input: DiagnosisInput): Inquiry<DeadTunnels | NoFault> {
  const found = yield* survey(input);
  const dead = pairsOf(found).filter(isDead);
  if (dead.length === 0) return noSymptom(found, "No pair of nodes has lost all pod traffic");
  const vxlan = yield* findVxlan(
    found.family,
    found.nodes.filter((node) => endsOf(dead).includes(nameOf(node))),
  );
  const joined = dead.filter(({ ends }) => ends.every((node) => vxlan?.records.has(node)));
  if (!vxlan || joined.length === 0)
    return notApplicable("The cluster has no record of VXLAN tunnels between these nodes");

  // No peer should have a route to a pod that another CNI has set up.
  const foreign = yield* all(
    found.nodes.map((node) => isForeign(node, found.pods.get(nameOf(node))?.address ?? "")),
  );
  const strays = found.nodes.filter((_, index) => foreign[index]).map(nameOf);
  const pairs = joined.filter(({ ends }) => !ends.some((node) => strays.includes(node)));
  if (pairs.length === 0)
    return skipped("The probe pods that cannot be reached have addresses outside the pod ranges");
  return { ...vxlan, survey: found, pairs };
}

/** How a node differs from the cluster's records, a clause each. */
export interface Flaws {
  device: string[];
  /** By peer. Empty while the device itself is flawed, which accounts for them. */
  peers: Map<string, string[]>;
}

/** A node's VXLAN device for a record. */
export function deviceOf(record: TunnelRecord, devices: Link[]): Link | undefined {
  const own = devices.find(({ ifname }) => ifname === record.device);
  return own ?? (familyOf(record.tunnelAddress) === "IPv6" ? devices.find(isFlowBased) : undefined);
}

function deviceFlaws(record: TunnelRecord, link: Link | undefined, held: DeviceAddresses[]): string[] {
  if (!link) return ["it does not exist"];
  const holds = (device: string, address?: string) =>
    held.some(
      ({ ifname, addr_info }) => ifname === device && addr_info.some(({ local }) => local === address),
    );
  const differs = <T>(what: string, actual: T | undefined, wanted: T | undefined) =>
    actual !== undefined &&
    wanted !== undefined &&
    actual !== wanted &&
    `its ${what} is ${actual} instead of ${wanted}`;
  const { id, port, link: parent, local6, local = local6 } = link.linkinfo?.info_data ?? {};
  const fixed = [
    differs("VNI", id === undefined ? id : Number(id), record.vni),
    record.holdsPublished && differs("local address", local, record.published),
    parent && local && !holds(parent, local) && `its parent ${parent} does not hold ${local}`,
    !holds(record.device, record.tunnelAddress) && `it lacks its address ${record.tunnelAddress}`,
  ];
  return [
    !isUp(link) && "it is down",
    differs("port", port, record.port),
    link.ifname === record.device && differs("MAC", link.address, record.mac),
    ...(isFlowBased(link) ? [] : fixed),
  ]
    .filter((flaw) => typeof flaw === "string" && flaw !== "")
    .map(String);
}

/** Compares a node with the records, for each peer that has a probe pod. */
export function* flawsOf(
  node: string,
  { records, survey: { pods, family } }: Pick<DeadTunnels, "records" | "survey">,
  reading = firstReading,
): Inquiry<Flaws> {
  const own = records.get(node);
  if (!own) return { device: [], peers: new Map() };
  const { addresses, routes, neighbours } = TABLES[family];
  const [devices, held, table, neighbourEntries, fdbEntries] = yield* all([
    need(reading(links({ node }))),
    need(reading(addresses({ node }))),
    need(reading(routes({ node }))),
    need(reading(neighbours({ node }))),
    need(reading(fdb({ node }))),
  ]);
  const link = deviceOf(own, devices);
  const device = deviceFlaws(own, link, held);
  if (device.length > 0 || isFlowBased(link)) return { device, peers: new Map() };

  const routeFor = routeFinder(table, family);
  const peerFlaws = (address: string, { tunnelAddress, mac, published }: TunnelRecord): string[] => {
    const route = routeFor(address);
    // CrossSubnet and DirectRouting send to a peer on the same subnet without the tunnel.
    if (route?.dst !== "default" && route?.dev !== own.device && route?.gateway === published) return [];
    const neighbour = neighbourEntries.find(({ dev, dst }) => dev === own.device && dst === tunnelAddress);
    const entry = fdbEntries.find((one) => one.ifname === own.device && one.mac === mac);
    return [
      ...(route?.dev === own.device && route.gateway === tunnelAddress
        ? []
        : [`no route to its pods via ${tunnelAddress}`]),
      ...(neighbour?.lladdr === mac
        ? []
        : [
            `the neighbour entry for ${tunnelAddress} is ${neighbour?.lladdr ?? "missing"} instead of ${mac}`,
          ]),
      ...(entry?.dst === published
        ? []
        : [`the FDB entry for ${mac} is ${entry?.dst ?? "missing"} instead of ${published}`]),
    ];
  };
  const peers = [...pods].flatMap(([peer, { address }]): [string, string[]][] => {
    const record = records.get(peer);
    const flaws = record && peer !== node && familyOf(address) === family ? peerFlaws(address, record) : [];
    return flaws.length > 0 ? [[peer, flaws]] : [];
  });

  // That is what is left of a device that has been down, or flushed.
  const bare =
    !table.some(({ dev, protocol }) => dev === own.device && protocol !== "kernel") &&
    !neighbourEntries.some(({ dev, state }) => dev === own.device && state.includes("PERMANENT"));
  if (bare && peers.length > 0)
    return { device: ["it has lost all its routes and neighbour entries"], peers: new Map() };
  return { device: [], peers: new Map(peers) };
}

/** An FDB has one entry for a MAC, so no node can be right about two peers that share one. */
export function hasOwnMac(node: string, { records }: Vxlan): boolean {
  return [...records.values()].filter(({ mac }) => mac === records.get(node)?.mac).length === 1;
}

export const isFlawless = ({ device, peers }: Flaws): boolean => device.length === 0 && peers.size === 0;

export function describeFlaws(node: string, device: string, flaws: Flaws): string[] {
  return [
    ...flaws.device.map((flaw) => `${device} on ${node}: ${flaw}.`),
    ...[...flaws.peers].flatMap(([peer, own]) => own.map((flaw) => `On ${node}, for ${peer}: ${flaw}.`)),
  ];
}
