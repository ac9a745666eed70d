import { z } from "zod";
import { sendPingRuns } from "../../shared/clients/commands/ping-runs.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { IpAddress } from "../../shared/domain/facts/network.ts";
import { type PodToPing, pingRuns, podsToPing, type Tally } from "../../shared/domain/facts/sweep.ts";
import { PROBE_LABELS } from "../../shared/domain/facts/traffic.ts";
import { defineProbe } from "../worker/probe.ts";

const PODS_A_NODE = 3;
/** Each address costs two processes in the probe pod, and 83 packets a second. */
const ADDRESSES_AT_ONCE = 128;

/** A large cluster has tens of thousands, so each is cut down to this as its page arrives. */
const RunningPod = z
  .object({
    metadata: z.object({
      name: z.string(),
      namespace: z.string(),
      deletionTimestamp: z.string().optional(),
      ownerReferences: z.array(z.object({ kind: z.string() })).default([]),
    }),
    spec: z.object({ nodeName: z.string().optional(), hostNetwork: z.boolean().optional() }),
    status: z.object({
      podIP: z.string().optional(),
      podIPs: z.array(z.object({ ip: z.string() })).optional(),
    }),
  })
  .transform(({ metadata: { name, namespace, deletionTimestamp, ownerReferences }, spec, status }) => {
    const addresses = IpAddress.array().safeParse(status.podIPs?.map(({ ip }) => ip) ?? [status.podIP]).data;
    if (!spec.nodeName || spec.hostNetwork || deletionTimestamp || !addresses) return [];
    // A DaemonSet's pods can be compared between nodes. A Job's may end under the pings.
    const owner = ownerReferences[0]?.kind;
    const rank = owner === "Job" ? 3 : owner === "DaemonSet" ? 0 : namespace === "kube-system" ? 1 : 2;
    return [{ rank, pod: { node: spec.nodeName, namespace, name, addresses } }];
  });

const notProbes = Object.entries(PROBE_LABELS).map(([key, value]) => `${key}!=${value}`);

export const sweepProbes = [
  defineProbe(podsToPing, "api", async (_, { kube }) => {
    const listed = await kube.list({ groups: [""], plural: "pods" }, RunningPod, {
      fieldSelector: "status.phase=Running",
      labelSelector: notProbes.join(","),
    });
    if (listed === absent) return absent;
    const byNode = new Map<string, PodToPing[]>();
    for (const { pod } of listed.flat().sort((a, b) => a.rank - b.rank)) {
      const own = byNode.get(pod.node) ?? [];
      if (own.length < PODS_A_NODE && own.every(({ namespace }) => namespace !== pod.namespace))
        byNode.set(pod.node, [...own, pod]);
    }
    return [...byNode.values()].flat();
  }),
  defineProbe(pingRuns, "traffic", async ({ node, addresses }, { nodes }) => {
    const tallies: Tally[] = [];
    for (let done = 0; done < addresses.length; done += ADDRESSES_AT_ONCE) {
      const command = sendPingRuns(addresses.slice(done, done + ADDRESSES_AT_ONCE));
      tallies.push(...(await nodes.shell({ node }).run(command)));
    }
    return tallies;
  }),
];
