import { z } from "zod";
import { conditionOf, isReady, type Node, nodes } from "../../../../shared/domain/facts/nodes.ts";
import {
  type FailedEdge,
  failedEdges,
  lostHosts,
  type TroubledHost,
} from "../../../../shared/domain/facts/vmware.ts";
import {
  fault,
  healthy,
  notApplicable,
  skipped,
  unsure,
  type Verdict,
} from "../../../../shared/domain/finding.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { type DiagnosisInput, layersAbove, unsureFor } from "../../../../shared/domain/playbook.ts";
import { count, listOf } from "../../../../shared/domain/text.ts";
import { formatTime, MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import { cannotLook } from "../../lib/gaps.ts";
import { defineFault } from "../define-fault.ts";

/** A Node turns Unknown 50 s after its last heartbeat. One that is Ready this long after a report is alive. */
const SETTLE_MS = 3 * MINUTE;

interface Symptoms {
  now: number;
  notReady: Set<string>;
  /** Named by a signal. */
  named: Set<string>;
}

function hostVerdict(host: TroubledHost, { now, notReady, named }: Symptoms): Verdict<null> {
  const { name, event, connection, nodes: about } = host;
  const fresh = event !== undefined && now - event.notedAt < SETTLE_MS;
  const unreachable = connection !== undefined && connection !== "connected";
  const down = about.filter((node) => notReady.has(node));
  const evidence = [
    ...(unreachable ? [`vCenter ${host.vcenter} shows ${name} as ${connection}`] : []),
    ...(event ? [`vCenter ${host.vcenter} reported ${event.name} at ${formatTime(event.notedAt)}`] : []),
  ];

  // The event that ends an outage can be lost, so an old one counts only while every node on the host is down.
  const shows = fresh
    ? down.length > 0 || about.some((node) => named.has(node))
    : unreachable
      ? down.length > 0
      : down.length === about.length;
  if (shows) {
    return fault("esxi-host-lost", {
      subject: { kind: "HostSystem", namespace: host.vcenter, name },
      summary: `ESXi host ${name} is lost, and with it ${count(about.length, "node")}: ${listOf(about)}`,
      about,
      evidence: [...evidence, ...(down.length > 0 ? [`Not Ready: ${listOf(down, 20)}`] : [])],
      detail: null,
    });
  }
  if (fresh) {
    const summary = `ESXi host ${name} is reported lost, but its nodes are still Ready`;
    return unsure(summary, "Check the host in vCenter.", { about, evidence, lookAgainInMs: 20 * SECOND });
  }
  return healthy(`Nodes on ESXi host ${name} are running`, { about, warnings: evidence });
}

function edgeVerdict(
  { manager, name, alarms, nodes: about }: FailedEdge,
  { now, notReady, named }: Symptoms,
): Verdict<null> {
  const evidence = alarms.map(
    (alarm) => `NSX ${manager} has the open alarm ${alarm.name} on ${name}: ${alarm.summary}`,
  );
  const fresh = alarms.some(({ raisedAt = 0 }) => now - raisedAt < SETTLE_MS);
  const hit = about.filter((node) => notReady.has(node) || (fresh && named.has(node)));
  // An edge fails all the nodes behind it alike, and a standby may have taken over: one node's trouble is its own.
  if (hit.length * 2 >= about.length && hit.length >= Math.min(2, about.length)) {
    return fault("nsx-edge-lost", {
      subject: { kind: "EdgeNode", namespace: manager, name },
      summary: `NSX edge ${name} has failed, in front of ${count(about.length, "node")}: ${listOf(about)}`,
      about,
      evidence: [...evidence, `Not Ready or alerting: ${listOf(hit, 20)}`],
      detail: null,
    });
  }
  if (fresh) {
    const summary = `NSX edge ${name} has an alarm, but most nodes behind it are still Ready`;
    return unsure(summary, "Check the edge in NSX.", { about, evidence, lookAgainInMs: 20 * SECOND });
  }
  return healthy(`Most nodes behind NSX edge ${name} are running`, { about, warnings: evidence });
}

const isSilent = (node: Node) => conditionOf(node, "Ready")?.status === "Unknown";

function* diagnose({
  now,
  targets,
  signals,
  requested,
  unresolved = {},
}: DiagnosisInput): Inquiry<Verdict<null> | Verdict<null>[]> {
  const listed = yield* attempt(nodes());
  if (listed.state !== "present") return cannotLook("The nodes cannot be listed", "Let kubemend list them.");
  const notReady = new Set(
    listed.value.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name),
  );
  const named = new Set(targets.filter(({ kind }) => kind === "node").map(({ name }) => name));
  const asked =
    requested.includes("infrastructure-lost") ||
    "infrastructure-lost" in unresolved ||
    signals.some(({ source }) => source === "vcenter" || source === "nsx");
  if (notReady.size === 0 && named.size === 0 && !asked) return skipped("Every node is Ready");

  const [hosts, edges] = yield* all([attempt(lostHosts()), attempt(failedEdges())]);
  if (hosts.state === "absent" && edges.state === "absent")
    return notApplicable("No vCenter or NSX reports on this cluster");
  const symptoms = { now, notReady, named };
  const silent = listed.value.filter(isSilent).map(({ metadata }) => metadata.name);
  const verdicts = [
    ...(hosts.state === "present" ? hosts.value.map((host) => hostVerdict(host, symptoms)) : []),
    ...(edges.state === "present" ? edges.value.map((edge) => edgeVerdict(edge, symptoms)) : []),
    ...[hosts, edges].flatMap((lack) => {
      if (lack.state !== "failed") return [];
      return silent.length > 0 ? { ...unsureFor(lack), about: silent } : cannotLook(lack.reason, lack.remedy);
    }),
  ];
  return verdicts.length > 0
    ? verdicts
    : healthy("No ESXi host or NSX edge of this cluster is reported lost");
}

export const infrastructureLost = defineFault({
  name: "infrastructure-lost",
  title: "An ESXi host or an NSX edge has failed, and the nodes behind it with it",
  page: "machine",
  raises: ["KubeNodeNotReady", "KubeNodeUnreachable"],
  causes: {
    "esxi-host-lost": { title: "An ESXi host has failed, and the nodes on it with it", risk: "escalate" },
    "nsx-edge-lost": { title: "An NSX edge in front of the nodes has failed", risk: "escalate" },
  },
  layer: "infrastructure",
  explains: [...layersAbove("infrastructure"), "workload"],
  detail: z.null(),
  diagnose,
  plan: ({ cause, subject }) =>
    cause === "esxi-host-lost"
      ? {
          instructions: [
            `Check the power and the uplinks of ${subject.name}, and whether vSphere HA is restarting its VMs.`,
            "Do not force its pods or volumes elsewhere before its VMs are known to be off: they may still be running.",
          ],
          permanentFix: [
            "Turn on vSphere HA, give each host two uplinks, and spread nodes over hosts with anti-affinity rules.",
          ],
        }
      : {
          instructions: [
            `In NSX, check ${subject.name}, and that the gateways it served are active on another edge.`,
          ],
          permanentFix: ["Run each gateway on an edge cluster of two or more nodes, on different hosts."],
        },
});
