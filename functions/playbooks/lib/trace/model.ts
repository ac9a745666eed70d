import type { Advice } from "../../../../shared/domain/advice.ts";
import type { Device, Sighting, Stack } from "../../../../shared/domain/facts/trace.ts";
import type { FlowPod, FlowService } from "../../../../shared/domain/facts/trace-objects.ts";
import type { Direction, Drop, FlowProtocol, Unseen } from "../../../../shared/domain/trace.ts";
import type { RunningCni } from "../adapters.ts";

/** A pod or a node at one end of a flow. Outside the cluster it has only an address. */
export interface End {
  address: string;
  node?: string;
  pod?: FlowPod;
}

export type Source = End & { node: string };
export type Backend = End & { port: number };

export interface Flow {
  from: Source;
  protocol: FlowProtocol;
  /** What the sender addresses. */
  address: string;
  port: number;
  /** Where that should lead. */
  backends: Backend[];
  service?: {
    object: FlowService;
    port: FlowService["spec"]["ports"][number];
    /** The addresses of all its endpoints, ready or not. */
    known: string[];
    /** The node whose node port is addressed. */
    entry?: string;
  };
  /** The name to ask for, if the flow is a DNS query. */
  query?: string;
  cni?: RunningCni;
}

/** A network namespace on the way, and what was seen in it. */
export interface Place {
  node: string;
  pod?: FlowPod;
  stack: Stack;
  seen: Sighting;
}

/** `firm` says that waiting longer could not change it. */
export type Loss = { drop: Drop; firm: boolean; behind?: Drop[] } | { unseen: Unseen };

export const nameOf = ({ metadata }: FlowPod | FlowService): string =>
  `${metadata.namespace}/${metadata.name}`;

export const labelOf = ({ node, pod }: Pick<End, "node" | "pod">): string =>
  pod ? `pod ${nameOf(pod)}` : `node ${node}`;

export const hasOwnNetwork = (end: End): boolean => end.pod !== undefined && !end.pod.spec.hostNetwork;

export const deviceOf = ({ stack }: Place, name: string | null | undefined): Device | undefined =>
  stack.devices.find(({ ifname }) => ifname === name);

/** IPVS puts every Service's address on a device of each node, which does not make it the node's own. */
export const holds = ({ stack }: Pick<Place, "stack">, address: string): boolean =>
  stack.devices.some(
    ({ ifname, addr_info }) => ifname !== "kube-ipvs0" && addr_info.some(({ local }) => local === address),
  );

export const isTunnel = (device: Device | undefined): boolean =>
  /^(vxlan|geneve|ipip|ip6tnl|sit|gre|wireguard|tun)/.test(device?.linkinfo?.info_kind ?? "");

/** The node's end of a pod's veth pair. */
export const peerOf = (node: Pick<Place, "stack">, pod: Pick<Place, "stack">): Device | undefined =>
  node.stack.devices.find(({ ifindex, link_index }) =>
    pod.stack.devices.some((own) => own.link_index === ifindex && own.ifindex === link_index),
  );

type Cause = Pick<Drop, "mechanism" | "rule" | "summary" | "cure" | "packet" | "closedZone"> & {
  owner?: string;
};

/** Without a place, it was lost between the nodes or never sent. */
export function dropAt(
  place: Pick<End, "node" | "pod"> | undefined,
  direction: Direction,
  cause: Cause,
): Drop {
  const pod = place?.pod && { pod: nameOf(place.pod) };
  return { node: place?.node ?? null, ...pod, direction, ...cause, owner: cause.owner ?? "unknown" };
}

export const unseen = (summary: string, ...advice: Advice): Loss => ({ unseen: { summary, advice } });

/** Starts the sentence before a command. */
export const whereToRun = ({ node, pod }: Place): string =>
  pod ? `In the network namespace of pod ${nameOf(pod)} on ${node}` : `On ${node}`;
