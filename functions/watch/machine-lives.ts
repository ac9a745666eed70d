import type { Machine } from "../../shared/domain/facts/machines.ts";
import type { NewSignal } from "../../shared/domain/signal.ts";
import { formatDuration, iso } from "../../shared/domain/time.ts";
import type { StoredMachine } from "../../shared/store/machine-records.ts";
import { boundedText } from "../ingest/bounds.ts";

const MOST_TENURES = 16;

function tenures(before: StoredMachine["held"], machine: Machine, now: number): StoredMachine["held"] {
  const macOf = (address: string) =>
    (
      machine.nics.find(({ addresses }) => addresses.includes(address)) ??
      (machine.nics.length === 1 ? machine.nics[0] : undefined)
    )?.mac;
  // A VM that is off or being deleted shows no address, and still has a claim on its last.
  const moved = (address: string) => machine.addresses.length > 0 && !machine.addresses.includes(address);
  const kept = before.map((held) =>
    held.until !== undefined
      ? held
      : moved(held.address)
        ? { ...held, until: now }
        : { ...held, mac: macOf(held.address) ?? held.mac },
  );
  const fresh = machine.addresses.filter(
    (address) => !kept.some((held) => held.address === address && held.until === undefined),
  );
  return [...kept, ...fresh.map((address) => ({ address, mac: macOf(address), since: now }))].slice(
    -MOST_TENURES,
  );
}

export function livingRecord(
  machine: Machine,
  before: StoredMachine | undefined,
  at: { cluster: string; graceMs: number; now: number; tenantShowsVm: boolean },
): StoredMachine {
  const { namespace, name, uid, clusterName, group, createdAt, hostname, node } = machine;
  const joined = node !== undefined || before?.joined === true;
  const late = before?.late === true || (!joined && !machine.deleting && at.now - createdAt >= at.graceMs);
  const down = !joined && machine.addresses.length === 0 && !at.tenantShowsVm;
  return {
    namespace,
    name,
    uid,
    clusterName,
    group,
    createdAt,
    late,
    joined,
    held: tenures(before?.held ?? [], machine, at.now),
    cluster: at.cluster,
    hostname,
    hostnameUnknown: machine.hostnameUnknown,
    node,
    down,
    bootedAt: before?.down && !down ? at.now : before?.bootedAt,
    vm: machine.vm ?? before?.vm,
    onCloudDirector: machine.provider === "cloud-director",
    leaving: machine.deleting,
    reported: before?.reported ?? [],
  };
}

export function goneRecord(before: StoredMachine, now: number): StoredMachine {
  return {
    ...before,
    goneAt: now,
    leaving: true,
    held: before.held.map((held) => ({ ...held, until: held.until ?? now })),
  };
}

export interface News {
  /** Tells it apart from other news of the same Machine. */
  key: string;
  name: string;
  summary: string;
  status: NewSignal["status"];
  opens: boolean;
  at?: string | null;
}

export function machineSignal(
  life: StoredMachine,
  { key, name, summary, status, opens, at }: News,
): NewSignal {
  const time = Date.parse(at ?? "");
  return {
    source: "cluster-api",
    name: boundedText(name, 128),
    status,
    dedupeKey: `cluster-api/${life.uid}/${key}`,
    cluster: life.cluster,
    occurredAt: Number.isNaN(time) ? null : iso(time),
    summary: boundedText(summary),
    labels: {
      namespace: life.namespace,
      machine: life.name,
      uid: life.uid,
      ...(life.node && { node: life.node }),
      opens: String(opens && !life.leaving),
    },
  };
}

/** All that is worth saying of a Machine as it is now, whether or not it has been said. */
export function newsOf(life: StoredMachine, machine: Machine, graceMs: number): News[] {
  const news: News[] = [];
  const it = `Machine ${machine.name}`;
  if (life.late && !life.joined) {
    const summary = `${it} has no Node ${formatDuration(graceMs)} after its creation`;
    news.push({
      key: "late",
      name: "MachineHasNoNode",
      summary,
      status: "firing",
      opens: true,
      at: iso(machine.createdAt + graceMs),
    });
  }
  // kubeadm's five minutes start at the boot, which after a slow clone may be long after anyone last looked.
  if (!life.joined && life.bootedAt !== undefined && life.bootedAt > machine.createdAt + graceMs) {
    news.push({
      key: `booted/${life.bootedAt}`,
      name: "MachineBootedLate",
      summary: `The VM of ${it} has come up, ${formatDuration(life.bootedAt - machine.createdAt)} after its creation`,
      status: "firing",
      opens: true,
      at: iso(life.bootedAt),
    });
  }
  if (life.late && machine.node) {
    news.push({
      key: "joined",
      name: "MachineJoined",
      summary: `${it} has its Node, ${machine.node}`,
      status: "event",
      opens: false,
    });
  }
  const complaints = [
    ["MachineHealthCheckFailed", "has failed its health check", machine.failedHealthCheck],
    ["MachineNodeUnhealthy", "has an unhealthy Node", machine.unhealthyNode],
  ] as const;
  for (const [name, what, complaint] of complaints) {
    if (!complaint) continue;
    const summary = `${it} ${what} (${complaint.reason})`;
    news.push({
      key: `${name}/${complaint.since}`,
      name,
      summary,
      status: "firing",
      opens: true,
      at: complaint.since,
    });
  }
  return news;
}
