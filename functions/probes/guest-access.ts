import ipaddr from "ipaddr.js";
import { identify, prepareJump } from "../../shared/clients/commands/guest.ts";
import type { NodeSession, NodeShell, SshPlace } from "../../shared/clients/node-shell.ts";
import type { Guest, GuestAddress } from "../../shared/domain/facts/guests.ts";
import type { Machine } from "../../shared/domain/facts/machines.ts";
import { addressOf, isReady, type Node } from "../../shared/domain/facts/nodes.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { listOf } from "../../shared/domain/text.ts";
import { DAY, SECOND } from "../../shared/domain/time.ts";
import { HOST_KEYS } from "../../shared/store/machine-records.ts";
import type { Records } from "../../shared/store/store.ts";
import { promptly } from "./machine-world.ts";

const MOST_NEIGHBOURS = 2;
const KEY_LIFE = { ttlMs: 730 * DAY };

export interface Surroundings {
  session: NodeSession;
  records: Records;
  machine: Machine;
  /** All of the cluster's. */
  machines: Machine[];
  /** Asked only if no Machine can serve as a neighbour, since the cluster's own API may be down. */
  nodes(): Promise<Node[]>;
}

export interface Neighbour {
  name: string;
  place: SshPlace;
}

const bitsOf = (address: string) =>
  ipaddr.IPv4.parse(address).octets.reduce((bits, octet) => bits * 256 + octet);
const sharedPrefix = (a: string, b: string) => Math.clz32(bitsOf(a) ^ bitsOf(b));

async function candidatesNear(
  address: string,
  { machines, nodes, records }: Surroundings,
): Promise<Neighbour[]> {
  const nearest = (hosts: { name: string; uid: string; at?: string }[]) =>
    hosts
      .flatMap(({ at = "", ...host }) =>
        ipaddr.IPv4.isValid(at) && at !== address ? { ...host, at, bits: sharedPrefix(at, address) } : [],
      )
      .filter(({ bits }) => bits >= 16)
      .sort((a, b) => b.bits - a.bits || a.name.localeCompare(b.name))
      .slice(0, MOST_NEIGHBOURS);

  const healthy = machines.filter(
    ({ deleting, failedHealthCheck, unhealthyNode }) => !deleting && !failedHealthCheck && !unhealthyNode,
  );
  let hosts = nearest(
    healthy.flatMap(({ node, uid, addresses }) =>
      node ? addresses.map((at) => ({ name: node, uid, at })) : [],
    ),
  );
  if (hosts.length === 0) {
    const ready = (await nodes().catch(() => [])).filter(isReady);
    hosts = nearest(
      ready.map((node) => ({ name: node.metadata.name, uid: node.metadata.uid, at: addressOf(node) })),
    );
  }
  return hosts.map(({ name, uid, at }) => {
    const trusts = async (key: string) =>
      (await records.putNew(HOST_KEYS, uid, key, KEY_LIFE)) || (await records.get(HOST_KEYS, uid)) === key;
    return { name, place: { address: at, firstUse: { id: uid, trusts } } };
  });
}

class NotOnSegment extends Error {}

/** The first of the attempts to succeed. If none does, one `Failure` with every reason; undefined if there was none. */
async function firstOf<T>(attempts: Promise<T>[]): Promise<T | undefined> {
  try {
    return await Promise.any(attempts);
  } catch (error) {
    const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
    const real = errors
      .flatMap((one) => (one instanceof AggregateError ? one.errors : one))
      .filter((one) => !(one instanceof NotOnSegment));
    const failures = real.filter((one) => one instanceof Failure);
    if (failures.length < real.length) throw real.find((one) => !(one instanceof Failure));
    // A refused key or login says more than a path that timed out.
    const telling = failures.find(({ kind }) => kind !== "unavailable") ?? failures[0];
    if (!telling) return undefined;
    throw new Failure(
      telling.kind,
      [...new Set(failures.map(({ message }) => message))].join(". "),
      telling.remedy,
    );
  }
}

async function viaNeighbours<T>(
  address: string,
  around: Surroundings,
  work: (neighbour: Neighbour) => Promise<T>,
): Promise<T> {
  const attempts = (await candidatesNear(address, around)).map(async (neighbour) => {
    if (!(await around.session.shell(neighbour.place).run(prepareJump(address)))) throw new NotOnSegment();
    return work(neighbour);
  });
  return Promise.any(attempts);
}

/** Runs `work` on a healthy node of the address's own segment. Undefined when there is none. */
export function onNeighbour<T>(
  address: string,
  around: Surroundings,
  work: (neighbour: Neighbour) => Promise<T>,
): Promise<T | undefined> {
  return firstOf([viaNeighbours(address, around, work)]);
}

const shortName = (name: string) => name.toLowerCase().replace(/\..*/, "");

/** The VM's MAC decides if a provider has told it, and else its hostname. */
function whyStranger(
  { hostname, nic }: Guest,
  { address, macs }: GuestAddress,
  { machine, machines }: Surroundings,
): string | undefined {
  const it = `The guest at ${address}`;
  const isCalled = (other: Machine) => shortName(other.hostname) === shortName(hostname);
  if (!nic) return `${it} has that address on no NIC`;
  if (!isCalled(machine) && machine.hostnameUnknown && macs.length === 0)
    return `${it} is ${hostname}, and the name of the VM of ${machine.name} is unknown, since a vmNamingTemplate gives it`;
  if (!isCalled(machine) && (macs.length === 0 || machines.some(isCalled)))
    return `${it} is ${hostname}, not ${machine.hostname}`;
  if (macs.length > 0 && !macs.includes(nic.mac))
    return `${it} is ${hostname} with ${nic.mac}, and the VM of ${machine.name} has ${listOf(macs)}`;
  return undefined;
}

export interface Visit {
  guest: Guest;
  /** Only the Machine's own guest gives one. */
  shell?: NodeShell;
}

async function knock(at: GuestAddress, around: Surroundings, via?: Neighbour): Promise<Visit> {
  const { session, records, machine } = around;
  let shown: string | undefined;
  const trusts = async (key: string) => {
    shown = key;
    return key === ((await records.get(HOST_KEYS, machine.uid)) ?? key);
  };
  const shell = session.shell({
    address: at.address,
    via: via?.place,
    firstUse: { id: machine.uid, trusts },
  });
  const { hostname, devices, defaults } = await shell.run(identify);
  const [nic] = devices.flatMap(({ ifname: name, address: mac, addr_info: addresses }) =>
    addresses
      .filter(({ local }) => local === at.address)
      .map(({ prefixlen }) => ({ name, mac, prefixLength: prefixlen })),
  );
  const guest: Guest = {
    hostname,
    via: via?.name,
    nic,
    gateway: defaults.find(({ dev }) => dev === nic?.name)?.gateway,
  };
  const stranger = whyStranger(guest, at, around);
  if (stranger) return { guest: { hostname, via: via?.name, stranger } };
  // Pinned only now, so that another machine on a guessed address cannot leave its key in this one's name.
  if (shown) await records.putNew(HOST_KEYS, machine.uid, shown, KEY_LIFE);
  return { guest, shell };
}

/**
 * Tries the direct way and the neighbours at once: the direct way crosses the very gateway that may be at fault,
 * and waiting for it to time out would cost a good part of kubeadm's patience.
 */
function race(at: GuestAddress, around: Surroundings): Promise<Visit | undefined> {
  let knocked = false;
  const jumped = viaNeighbours(at.address, around, (via) => {
    knocked = true;
    return knock(at, around, via);
  });
  const direct = knock(at, around);
  // A guest that is silent on its own segment is not up, and waiting for it would hold up other Machines.
  const hopeless = jumped.catch(async (error: unknown) => {
    const silent =
      error instanceof AggregateError &&
      error.errors.every((one) => one instanceof Failure && one.kind === "unavailable");
    return knocked && silent ? promptly(2 * SECOND, at.address, direct) : direct;
  });
  return firstOf([Promise.race([direct, hopeless]), jumped]);
}

const visits = new WeakMap<NodeSession, Map<string, Visit>>();

/** Finds a way to the address, and who is there. The way is kept for the rest of the session. */
export async function visitGuest(at: GuestAddress, around: Surroundings): Promise<Visit> {
  const known = visits.get(around.session) ?? new Map<string, Visit>();
  visits.set(around.session, known);
  const key = `${around.machine.uid} ${at.address}`;
  const visit = known.get(key) ?? (await race(at, around));
  if (!visit) throw new Failure("unavailable", `Found no way to ${at.address}`, "Check nodeAccess.ssh.");
  known.set(key, visit);
  return visit;
}
