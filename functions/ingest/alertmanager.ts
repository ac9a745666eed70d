import { hash } from "node:crypto";
import { z } from "zod";
import { compiledWhenHot } from "../../shared/domain/compiled.ts";
import { Refusal } from "../../shared/domain/failure.ts";
import type { Actor } from "../../shared/domain/journal.ts";
import type { NewSignal } from "../../shared/domain/signal.ts";
import { count, listOf } from "../../shared/domain/text.ts";
import { iso } from "../../shared/domain/time.ts";
import { mapInSlices } from "../../shared/store/slices.ts";
import { describeIssues, parsePhrased } from "../api/input.ts";
import { ROUTING_LABELS } from "./alert-topics.ts";
import { boundedLabels, boundedText } from "./bounds.ts";

const BATCH = 500;

const AlertStatus = z.enum(["firing", "resolved"]);

/** One group, from Alertmanager or Grafana. Alerts are parsed one by one, so an odd one never costs the rest. */
export const AlertGroup = z.object({
  alerts: z.array(z.unknown()).max(200_000),
  status: AlertStatus.optional().catch(undefined),
  truncatedAlerts: z.number().default(0).catch(0),
  /** Only Grafana sends it. */
  orgId: z.unknown().optional(),
});
export type AlertGroup = z.infer<typeof AlertGroup>;

const Text = z.string().optional().catch(undefined);
const LabelValue = z.union([z.string(), z.number().transform(String), z.boolean().transform(String)], {
  error: "must be text",
});

// The sender's fingerprint is left out: some are empty, and some are shared by different alerts.
const Alert = z.object({
  status: AlertStatus.optional(),
  labels: z.record(z.string(), LabelValue),
  annotations: z.object({ summary: Text, description: Text, message: Text }).optional().catch(undefined),
  startsAt: Text,
});

export interface Origin {
  source: "alertmanager" | "grafana";
  sender: Pick<Actor, "name" | "clusters">;
  /** Where an alert without a `cluster` label belongs, if that can be told. */
  homeCluster: string | undefined;
  whyFiltered?(labels: Record<string, string>): string | undefined;
}

export const WATCHDOGS = new Set(["Watchdog", "DeadMansSwitch"]);
export const TRUNCATED = "AlertsTruncated";

// Each of a Prometheus pair adds its own value to the same alert.
const REPLICA_LABELS = new Set(["prometheus_replica", "thanos_ruler_replica", "rule_replica", "__replica__"]);

const shortHash = (text: string) => hash("sha256", text, "base64url").slice(0, 24);

function identity(scope: string, labels: Record<string, string>): string {
  const names = Object.keys(labels).filter((name) => !REPLICA_LABELS.has(name) && name !== "cluster");
  return shortHash(JSON.stringify([scope, names.sort().map((name) => [name, labels[name]])]));
}

const END_OF_TIME = Date.UTC(9999, 0);

/** Go's zero time, and anything else that is no real date, is none. */
function epochOf(time: string | undefined): number {
  const ms = Date.parse(time ?? "");
  return ms > 0 && ms < END_OF_TIME ? ms : 0;
}

function clusterOf(label: string | undefined, { sender, homeCluster }: Origin) {
  const cluster = label || homeCluster;
  if (cluster !== undefined && (sender.clusters?.includes(cluster) ?? true)) return { cluster };
  const reason =
    cluster === undefined
      ? "It has no cluster label, and there are several clusters. Add the label, or scope the sender's token to one cluster."
      : `It is labelled for cluster ${cluster}, but the token "${sender.name}" is limited to ${listOf(sender.clusters ?? [])}.`;
  return { cluster: null, reason };
}

function whyNoFault(name: string, labels: Record<string, string>): string | undefined {
  if (WATCHDOGS.has(name))
    return "It always fires. It shows that alerts reach kubemend, and reports no fault.";
  if (name === "InfoInhibitor") return "It only serves to inhibit other alerts, and reports no fault.";
  if (name === "TestAlert" && labels.instance === "Grafana")
    return "It is Grafana's test alert. Delivery works.";
  if (name === "DatasourceNoData" || name === "DatasourceError") {
    return "Grafana's query failed or gave no data, which says nothing about the cluster.";
  }
  return labels.kubemend === "ignore" ? "It is labelled kubemend: ignore." : undefined;
}

type Alert = Omit<z.infer<typeof Alert>, "status"> & { status: z.infer<typeof AlertStatus> };

/** Gives what is wrong with an alert that cannot be read. */
function readAlert(raw: unknown, group: AlertGroup): Alert | string {
  const parsed = parsePhrased(compiledWhenHot(Alert), raw);
  if (!parsed.success) return describeIssues(parsed.error, "the alert");
  const status = parsed.data.status ?? group.status;
  return status ? { ...parsed.data, status } : "status is required, on the alert or on its group";
}

function toSignal({ status, annotations, startsAt, labels: sent }: Alert, origin: Origin): NewSignal {
  const labels = boundedLabels(sent, ROUTING_LABELS);
  const name = boundedText(labels.alertname || labels.rulename || "(unnamed alert)", 200);
  const { cluster, reason } = clusterOf(labels.cluster, origin);
  // An alert that its token may not place gets a key of its own, so it cannot pass for the real one.
  const episodeKey = identity(cluster ?? `token ${origin.sender.name} for ${labels.cluster}`, sent);
  const started = epochOf(startsAt);
  return {
    source: origin.source,
    name,
    status,
    dedupeKey: `${started}/${episodeKey}/${status}`,
    episodeKey,
    cluster,
    occurredAt: started === 0 ? null : iso(started),
    summary: boundedText(annotations?.summary || annotations?.description || annotations?.message || ""),
    labels,
    reason: reason ?? whyNoFault(name, labels) ?? origin.whyFiltered?.(labels),
  };
}

function sketch(raw: unknown): string {
  try {
    return JSON.stringify(raw);
  } catch {
    return "(nested too deeply to show)";
  }
}

function unreadable(raw: unknown, problem: string, { source, homeCluster }: Origin): NewSignal {
  const text = sketch(raw);
  return {
    source,
    name: "(unreadable alert)",
    status: "event",
    dedupeKey: `unreadable/${shortHash(`${homeCluster} ${text}`)}`,
    cluster: homeCluster ?? null,
    occurredAt: null,
    summary: boundedText(text),
    labels: {},
    reason: boundedText(`It cannot be read: ${problem}.`),
  };
}

/** A group in which nothing can be read is some other payload, and its sender should hear so. */
async function refuseIfAllUnreadable(group: AlertGroup, firstProblem: string): Promise<void> {
  const isReadable = (raw: unknown) => typeof readAlert(raw, group) !== "string";
  for (let start = 0; start < group.alerts.length; start += BATCH)
    if ((await mapInSlices(group.alerts.slice(start, start + BATCH), isReadable)).includes(true)) return;
  throw new Refusal("invalid", `No alert in this group fits the schema. In alerts[0], ${firstProblem}.`);
}

/** The same alerts are cut from every delivery, so one signal stands for them and has the cluster diagnosed. */
function truncation(sibling: NewSignal, cut: number): NewSignal {
  return {
    ...sibling,
    name: TRUNCATED,
    status: "firing",
    dedupeKey: `${sibling.dedupeKey}/truncated`,
    episodeKey: undefined,
    summary: `The sender left ${count(cut, "alert")} out of a group. Raise its max_alerts, or group more finely.`,
    labels: {},
  };
}

/** The group's signals in batches, so that a large one neither holds the event loop nor sits in memory twice. */
export async function* signalsOf(group: AlertGroup, origin: Origin): AsyncGenerator<NewSignal[]> {
  let placeable: NewSignal | undefined;
  for (let start = 0; start < group.alerts.length; start += BATCH) {
    let firstProblem: string | undefined;
    const batch = await mapInSlices(group.alerts.slice(start, start + BATCH), (raw) => {
      const alert = readAlert(raw, group);
      if (typeof alert !== "string") return toSignal(alert, origin);
      if (start === 0 && raw === group.alerts[0]) firstProblem = alert;
      return unreadable(raw, alert, origin);
    });
    if (firstProblem) await refuseIfAllUnreadable(group, firstProblem);
    placeable ??= batch.find(({ reason }) => !reason);
    yield batch;
  }
  if (placeable && group.truncatedAlerts > 0 && group.status !== "resolved") {
    yield [truncation(placeable, group.truncatedAlerts)];
  }
}
