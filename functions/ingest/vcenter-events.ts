import { quoteAnswer } from "../../shared/clients/quote.ts";
import type { VcenterEvent } from "../../shared/clients/vmware/vcenter-events.ts";
import type { NewSignal } from "../../shared/domain/signal.ts";
import { iso } from "../../shared/domain/time.ts";
import { boundedLabels, boundedText } from "./bounds.ts";

// Whether a filter on a class also matches its subclasses is not documented, so each name is listed.
const NAMES = {
  /** A node's VM is in trouble, which starts a diagnosis. */
  trouble: [
    "VmPoweredOffEvent",
    "VmPowerOffOnIsolationEvent",
    "VmSuspendedEvent",
    "VmResettingEvent",
    "VmRemovedEvent",
    "VmMacChangedEvent",
    "VmMacConflictEvent",
    "VmRestartedOnAlternateHostEvent",
    "com.vmware.vc.ha.VmRestartedByHAEvent",
    "DvsPortLinkDownEvent",
    "DvsPortBlockedEvent",
  ],
  /** It joins the timeline of an incident, and starts none. */
  note: [
    "VmCreatedEvent",
    "VmClonedEvent",
    "VmDeployedEvent",
    "VmPoweredOnEvent",
    "DrsVmPoweredOnEvent",
    "VmGuestRebootEvent",
    "VmGuestShutdownEvent",
    "VmMigratedEvent",
    "DrsVmMigratedEvent",
    "VmRelocatedEvent",
    "VmReconfiguredEvent",
    "VmMacAssignedEvent",
    "DVPortgroupReconfiguredEvent",
    "AlarmStatusChangedEvent",
    "esx.problem.net.redundancy.lost",
    "esx.problem.net.vmnic.linkstate.down",
  ],
  "host-lost": [
    "HostConnectionLostEvent",
    "com.vmware.vc.HA.DasHostIsolatedEvent",
    "com.vmware.vc.HA.DasHostFailedEvent",
    "esx.problem.net.connectivity.lost",
    "esx.problem.net.dvport.connectivity.lost",
  ],
  "host-back": [
    "HostConnectedEvent",
    "esx.clear.net.connectivity.restored",
    "esx.clear.net.dvport.connectivity.restored",
  ],
  "maintenance-begins": ["EnteringMaintenanceModeEvent"],
  "maintenance-over": ["EnteredMaintenanceModeEvent", "ExitMaintenanceModeEvent"],
};

export const EVENT_NAMES = Object.values(NAMES).flat();

const MEANINGS = new Map(
  Object.entries(NAMES).flatMap(([meaning, names]) => names.map((name) => [name, meaning])),
);

function meaningOf({ name, changesNic, alarmStatus, vm }: VcenterEvent): string | undefined {
  if (name === "VmReconfiguredEvent" && changesNic) return "trouble";
  if (name === "AlarmStatusChangedEvent" && vm && alarmStatus === "red") return "trouble";
  return MEANINGS.get(name);
}

/** The same for a pushed copy and a polled one, and for a replay under another CloudEvent id. */
export const eventKey = ({ key, createdAt }: VcenterEvent): string => `${key}/${createdAt}`;

/** The labels that keep a sender's signals within its token's clusters. */
export const scopeLabels = (clusters: readonly string[] | undefined) =>
  clusters ? { within: JSON.stringify(clusters) } : undefined;

export function vcenterSignal(vcenter: string, event: VcenterEvent, within?: readonly string[]): NewSignal {
  const { vm, host, mac, user } = event;
  const name = boundedText(event.name, 128);
  const meaning = meaningOf(event);
  const labels = {
    vcenter,
    meaning,
    vm: vm?.name,
    vmId: vm?.id,
    host: host?.name,
    hostId: host?.id,
    mac,
    user,
  };
  const given = Object.entries(labels).flatMap(([label, value]) => (value ? [[label, value] as const] : []));
  const unplaceable = vm || host || mac ? undefined : `${name} names no VM or host.`;
  return {
    source: "vcenter",
    name,
    status: "event",
    dedupeKey: `vcenter/${vcenter}/${eventKey(event)}`,
    cluster: null,
    occurredAt: iso(event.createdAt),
    summary: boundedText(quoteAnswer(event.message ?? `${name} in vCenter ${vcenter}`, [], 512)),
    labels: { ...boundedLabels(Object.fromEntries(given)), ...scopeLabels(within) },
    reason: meaning ? unplaceable : `${name} is not a vCenter event that bears on nodes or their network.`,
  };
}
