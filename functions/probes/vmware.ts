import { firstThatHas, type Vcenter } from "../../shared/clients/vmware/clients.ts";
import { type Alarm, failsEdge } from "../../shared/clients/vmware/nsx.ts";
import { lastEventOf } from "../../shared/clients/vmware/vcenter-events.ts";
import {
  allHosts,
  type Host,
  otherVmsAt,
  uuidSpellings,
  vmByUuid,
  vmRef,
  vmsOnHost,
} from "../../shared/clients/vmware/vcenter-inventory.ts";
import { absent, type Fact } from "../../shared/domain/evidence.ts";
import { machines } from "../../shared/domain/facts/machines.ts";
import { addressOf, type Node, nodes } from "../../shared/domain/facts/nodes.ts";
import {
  biosUuidOf,
  type FailedEdge,
  failedEdges,
  gatewayArpEntries,
  hostsEnteringMaintenance,
  lostHosts,
  type TroubledHost,
  vmOfNode,
} from "../../shared/domain/facts/vmware.ts";
import { plainLine } from "../../shared/domain/text.ts";
import { iso, SECOND } from "../../shared/domain/time.ts";
import { HOST_MAINTENANCE, HOST_OUTAGES, type HostReport } from "../../shared/store/machine-records.ts";
import type { RecordKind } from "../../shared/store/store.ts";
import { defineProbe, type Probe, type ProbeContext } from "../worker/probe.ts";
import { type MachineWorld, promptly } from "./machine-world.ts";

/** The whole diagnosis waits for its slowest probe, so a vendor that hangs gets less than its client would give it. */
const PATIENCE_MS = 8 * SECOND;

const POWER_EVENTS = [
  "VmPoweredOffEvent",
  "VmSuspendedEvent",
  "VmGuestShutdownEvent",
  "VmPowerOffOnIsolationEvent",
];

async function listed<T>({ read }: ProbeContext, fact: Fact<T[]>): Promise<T[]> {
  const items = await read(fact);
  return items === absent ? [] : items;
}

const uuidOf = ({ spec, status }: Node) => biosUuidOf(spec.providerID, status.nodeInfo.systemUUID);
const eventOf = (report?: HostReport) => report && { name: report.event, notedAt: report.notedAt };

type Choice = (host: Host, report: HostReport | undefined) => boolean;

/** From the hosts down, so the number of calls does not grow with the number of nodes. */
async function askVcenter(vcenter: Vcenter, reports: HostReport[], choose: Choice, cluster: Node[]) {
  const byUuid = new Map(
    cluster.flatMap((node) =>
      uuidSpellings(uuidOf(node) ?? node.metadata.uid).map((uuid) => [uuid, node.metadata.name]),
    ),
  );
  return vcenter.visit(async (session) => {
    const hosts = await allHosts(session);
    const troubled: TroubledHost[] = [];
    for (const host of hosts) {
      const report = reports.find(({ name }) => name === host.name);
      if (!choose(host, report)) continue;
      const onIt = (await vmsOnHost(session, host.id)).flatMap(({ uuid }) => byUuid.get(uuid) ?? []);
      troubled.push({
        vcenter: vcenter.host,
        name: host.name,
        connection: host.connection,
        event: eventOf(report),
        nodes: onIt.sort(),
      });
    }
    return { known: hosts.map(({ name }) => name), troubled };
  });
}

export function vmwareProbes({ store, vmware }: MachineWorld): Probe[] {
  const reportsOf = async (kind: RecordKind<HostReport>) =>
    (await store.records.list(kind)).map(({ value }) => value).filter(({ holds }) => holds);

  /** vCenter's own word where it can be had. Elsewhere the events, with the host that each Machine's provider noted. */
  async function troubledHosts(
    reports: HostReport[],
    choose: Choice,
    context: ProbeContext,
  ): Promise<TroubledHost[]> {
    const cluster = await listed(context, nodes());
    const asked = cluster.some(uuidOf) ? vmware.vcenters : [];
    const answers = await Promise.allSettled(
      asked.map((vcenter) =>
        promptly(PATIENCE_MS, `vCenter ${vcenter.host}`, askVcenter(vcenter, reports, choose, cluster)),
      ),
    );
    const told = answers.flatMap((answer) => (answer.status === "fulfilled" ? answer.value : []));
    const unchecked = reports.filter(({ name }) => !told.some(({ known }) => known.includes(name)));
    const placed = unchecked.length > 0 ? await listed(context, machines()) : [];
    const names = new Set(cluster.map(({ metadata }) => metadata.name));
    const reported = unchecked.map((report) => ({
      vcenter: report.vcenter,
      name: report.name,
      event: eventOf(report),
      nodes: placed
        .flatMap(({ vm, node = "" }) => (vm?.host === report.name && names.has(node) ? node : []))
        .sort(),
    }));
    const found = [...told.flatMap(({ troubled }) => troubled), ...reported].filter(
      (host) => host.nodes.length > 0,
    );
    const silence = answers.find((answer) => answer.status === "rejected");
    if (found.length === 0 && silence) throw silence.reason;
    return found;
  }

  return [
    defineProbe(lostHosts, "api", async (_, context) => {
      const reports = await reportsOf(HOST_OUTAGES);
      if (reports.length === 0 && vmware.vcenters.length === 0) return absent;
      // A host whose VMs have lost their network may still talk to vCenter, so only that one event is overruled.
      const isLost: Choice = ({ connection }, report) =>
        connection !== "connected" || (report !== undefined && report.event !== "HostConnectionLostEvent");
      return troubledHosts(reports, isLost, context);
    }),

    defineProbe(hostsEnteringMaintenance, "api", async (_, context) => {
      // No property shows that a host is entering maintenance, so without the event there is nothing to ask.
      const reports = await reportsOf(HOST_MAINTENANCE);
      return reports.length === 0
        ? []
        : troubledHosts(
            reports,
            ({ inMaintenance }, report) => report !== undefined && !inMaintenance,
            context,
          );
    }),

    defineProbe(failedEdges, "api", async (_, context) => {
      const managers = vmware.nsxManagers.filter((nsx) => nsx.serves(context.cluster.name));
      if (managers.length === 0) return absent;
      const cluster = await listed(context, nodes());
      const edges: FailedEdge[] = [];
      for (const nsx of managers) {
        const byEdge = new Map<string, Alarm[]>();
        for (const alarm of (await promptly(PATIENCE_MS, `NSX ${nsx.host}`, nsx.alarms())).filter(
          (one) => failsEdge(one) && one.status !== "SUPPRESSED",
        )) {
          const name = alarm.node_display_name ?? alarm.node_id ?? "";
          byEdge.set(name, [...(byEdge.get(name) ?? []), alarm]);
        }
        for (const [name, alarms] of byEdge) {
          const behind = new Set(
            await nsx.addressesBehind(
              alarms[0] ?? {},
              cluster.flatMap((node) => addressOf(node) ?? []),
            ),
          );
          edges.push({
            manager: nsx.host,
            name: plainLine(name, 200),
            alarms: alarms.map((alarm) => ({
              name: alarm.event_type,
              summary: plainLine(alarm.summary ?? "", 200),
              raisedAt: alarm._create_time,
            })),
            nodes: cluster
              .filter((node) => behind.has(addressOf(node) ?? ""))
              .map(({ metadata }) => metadata.name),
          });
        }
      }
      return edges.filter((edge) => edge.nodes.length > 0);
    }),

    defineProbe(gatewayArpEntries, "api", async ({ address }, { cluster }) => {
      const managers = vmware.nsxManagers.filter((nsx) => nsx.serves(cluster.name));
      return (
        (await promptly(
          2 * SECOND,
          "NSX",
          firstThatHas(managers, (nsx) => nsx.arpEntries(address)),
        )) ?? absent
      );
    }),

    defineProbe(vmOfNode, "api", async ({ node: name }, context) => {
      const node = (await listed(context, nodes())).find(({ metadata }) => metadata.name === name);
      const uuid = node && uuidOf(node);
      if (!node || !uuid) return absent;
      const address = addressOf(node);
      const found = firstThatHas(vmware.vcenters, (vcenter) =>
        vcenter.visit(async (session) => {
          const vm = await vmByUuid(session, uuid);
          if (!vm) return undefined;
          const isOff = vm.power !== "poweredOn";
          const last = isOff ? await lastEventOf(session, vmRef(vm.id), POWER_EVENTS) : undefined;
          const rivals = isOff && address ? await otherVmsAt(session, address, vm.id) : [];
          return {
            ref: { vcenter: vcenter.host, id: vm.id, uuid: vm.uuid, name: plainLine(vm.name, 200) },
            power: vm.power,
            connection: vm.connection,
            lastPowerEvent: last && {
              name: last.name,
              by: plainLine(last.user ?? "", 200),
              at: iso(last.createdAt),
            },
            addressTakenBy: rivals.map((rival) => plainLine(rival.name, 200)),
          };
        }),
      );
      return (await promptly(PATIENCE_MS, "vCenter", found)) ?? absent;
    }),
  ];
}
