import { absent } from "../../shared/domain/evidence.ts";
import { Node, nodes } from "../../shared/domain/facts/nodes.ts";
import {
  DaemonSet,
  daemonSets,
  Event,
  events,
  lastSeen,
  Pod,
  pods,
} from "../../shared/domain/facts/workloads.ts";
import { defineProbe } from "../worker/probe.ts";

const MOST_EVENTS = 200;

const core = (plural: string) => ({ groups: [""], plural });

export const workloadProbes = [
  defineProbe(nodes, "api", (_, { kube }) => kube.list(core("nodes"), Node)),
  defineProbe(daemonSets, "api", (_, { kube }) =>
    kube.list({ groups: ["apps"], plural: "daemonsets" }, DaemonSet),
  ),
  defineProbe(pods, "api", (selection, { kube }) => kube.list(core("pods"), Pod, selection)),
  defineProbe(events, "api", async (selection, { kube }) => {
    const found = await kube.list(core("events"), Event, selection);
    return found === absent
      ? absent
      : found.toSorted((a, b) => lastSeen(b) - lastSeen(a)).slice(0, MOST_EVENTS);
  }),
];
