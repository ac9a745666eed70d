import { quoteAnswer } from "../../shared/clients/quote.ts";
import { type Alarm, failsEdge } from "../../shared/clients/vmware/nsx.ts";
import type { NewSignal } from "../../shared/domain/signal.ts";
import { iso } from "../../shared/domain/time.ts";
import { boundedLabels, boundedText } from "./bounds.ts";
import { scopeLabels } from "./vcenter-events.ts";

const NETWORK_FEATURES = new Set([
  "high_availability",
  "edge_health",
  "infrastructure_communication",
  "transport_node_health",
  "routing",
  "mtu_check",
  "dhcp",
  "load_balancer",
]);

function whyIgnored({ status, feature_name: feature }: Alarm): string | undefined {
  if (status === "SUPPRESSED") return "The alarm is suppressed in NSX.";
  return NETWORK_FEATURES.has(feature)
    ? undefined
    : `NSX's ${boundedText(feature, 80)} alarms do not bear on the nodes' network.`;
}

/** An alarm's id is a UUID, so a relayed copy and a polled one are one signal whichever manager they name. */
export function alarmSignal(alarm: Alarm, from: { manager?: string; within?: readonly string[] }): NewSignal {
  const status = alarm.status === "RESOLVED" ? "resolved" : "firing";
  const episodeKey = `nsx/${alarm.id}`;
  const at = alarm.last_reported_time ?? alarm._create_time;
  const labels = {
    manager: from.manager,
    nsxNodeId: alarm.node_id,
    nsxNode: alarm.node_display_name,
    severity: alarm.severity,
  };
  const given = Object.entries(labels).flatMap(([label, value]) => (value ? [[label, value] as const] : []));
  return {
    source: "nsx",
    name: boundedText(`${alarm.feature_name}.${alarm.event_type}`, 128),
    status,
    dedupeKey: `${episodeKey}/${alarm.status === "SUPPRESSED" ? "suppressed" : status}/${status === "firing" ? at : ""}`,
    episodeKey,
    cluster: null,
    occurredAt: at === undefined ? null : iso(at),
    summary: boundedText(quoteAnswer(alarm.summary ?? alarm.event_type, [], 512)),
    labels: {
      ...boundedLabels(Object.fromEntries(given)),
      opens: String(failsEdge(alarm)),
      ...scopeLabels(from.within),
    },
    reason: whyIgnored(alarm),
  };
}
