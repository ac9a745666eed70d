import { type Encapsulation, tunnelsOf } from "./calico.ts";
import { podsOfSet } from "./daemon-sets.ts";
import { GATEWAY, type Host } from "./hosts.ts";
import type { Objects } from "./objects.ts";
import { valueAt } from "./patches.ts";

/** A firewall between the nodes that has no rule for the tunnel's packets. */
export interface TunnelFilter {
  /** The nodes that it stands in front of. */
  guards: string[];
  /** How long after a node has sent to a peer it admits that peer's packets. With 0 it never does. */
  holdsMs: number;
}

/** Who reaches whom. Pings really travel it, so they move counters and open a stateful filter. */
export class Network {
  readonly hosts = new Map<string, Host>();
  filter: TunnelFilter | undefined;
  readonly #objects: Objects;
  readonly #lastSent = new Map<string, number>();
  readonly #counters = new Map<string, { rx: number; tx: number }>();
  #tunnels = { revision: -1, byNode: new Map<string, Encapsulation>() };

  constructor(objects: Objects) {
    this.#objects = objects;
  }

  tunnelOn(node: string): Encapsulation | undefined {
    const { revision } = this.#objects;
    if (this.#tunnels.revision !== revision) this.#tunnels = { revision, byNode: tunnelsOf(this.#objects) };
    return this.#tunnels.byNode.get(node);
  }

  tunnelCounters(node: string): { rx: number; tx: number } {
    const counters = this.#counters.get(node) ?? { rx: 0, tx: 0 };
    this.#counters.set(node, counters);
    return counters;
  }

  /** The host whose block holds this pod or tunnel address. */
  blockOwner(address: string): Host | undefined {
    const block = `${address.replace(/\.\d+$/, "")}.0/26`;
    return [...this.hosts.values()].find((host) => host.block === block);
  }

  hostAt(address: string): Host | undefined {
    return [...this.hosts.values()].find((host) => host.address === address);
  }

  /** Sends a packet from a node, or from a pod on it, and says whether a reply came. */
  reaches(node: string, address: string): boolean {
    const peer = this.blockOwner(address)?.name;
    if (!peer) return address === GATEWAY || this.hostAt(address) !== undefined;
    return peer === node || (this.#carry(node, peer) && this.#carry(peer, node));
  }

  /** Whether a pod on each of the first few nodes would get an answer from the others. It sends nothing. */
  podTrafficFlows(): boolean {
    const names = [...this.hosts.keys()].slice(0, 5);
    return names.every((from) => names.every((to) => from === to || this.#admits(from, to)));
  }

  #carry(from: string, to: string): boolean {
    if (!this.tunnelOn(from)) return false;
    this.tunnelCounters(from).tx++;
    this.#lastSent.set(`${from} ${to}`, Date.now());
    const arrives = this.#admits(from, to);
    if (arrives) this.tunnelCounters(to).rx++;
    return arrives;
  }

  #admits(from: string, to: string): boolean {
    if (!this.tunnelOn(from) || !this.tunnelOn(to)) return false;
    if (!this.filter?.guards.includes(to)) return true;
    const lastSent = this.#sendsKeepalives(to) ? Date.now() : (this.#lastSent.get(`${to} ${from}`) ?? 0);
    return Date.now() - lastSent < this.filter.holdsMs;
  }

  /** The keepalive's script is not run here: its pod counts as sending all the time. */
  #sendsKeepalives(node: string): boolean {
    return this.#objects
      .all("daemonsets")
      .filter(({ metadata }) => metadata.name.endsWith("ipip-keepalive"))
      .flatMap((set) => podsOfSet(this.#objects, set))
      .some(
        (pod) =>
          valueAt(pod, "spec.nodeName") === node && valueAt(pod, "status.conditions.0.status") === "True",
      );
  }
}
