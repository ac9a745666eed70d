import { randomBytes, randomInt } from "node:crypto";
import type { z } from "zod";
import { sendFlows } from "../../shared/clients/commands/trace-send.ts";
import {
  listChain,
  listUdpEntries,
  lookUpNames,
  readRouting,
  readStacks,
} from "../../shared/clients/commands/trace-state.ts";
import { startWatching, stopWatching } from "../../shared/clients/commands/trace-watch.ts";
import type { NodeCommand } from "../../shared/clients/node-shell.ts";
import {
  chainListing,
  nameLookUp,
  networkStacks,
  routing,
  Sighting,
  udpEntries,
  type Watched,
  watchedFlow,
} from "../../shared/domain/facts/trace.ts";
import {
  FlowPod,
  FlowService,
  FlowSlice,
  flowPods,
  flowServices,
  flowSlices,
} from "../../shared/domain/facts/trace-objects.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { defineProbe, type ProbeContext } from "../worker/probe.ts";
import { commandProbe } from "./command-probe.ts";

const FORBIDDEN = {
  reason: "nodeAccess.trace is false, which forbids the temporary trace rules",
  remedy: "Set nodeAccess.trace to true to see where a packet is lost.",
};

/** Linux's usual source ports, so that a rule about ports treats the trace as it treats the pod's own traffic. */
const freePort = () => randomInt(32_768, 60_980);

async function watchFlow(args: z.infer<typeof watchedFlow.args>, { nodes, cluster }: ProbeContext) {
  const { places, tunnelPorts, protocol, address, flows, repeat } = args;
  const first = repeat?.port ?? freePort();
  const ports = Array.from({ length: flows }, (_, index) => first + index);
  const marking = {
    id: randomBytes(6).toString("hex"),
    protocol,
    six: address.includes(":"),
    ports: [...new Set([...ports, ...(repeat?.translated ?? [])])],
    tunnelPorts,
  };
  const allowed = cluster.config.nodeAccess.trace;
  const seen = new Map<Watched, Partial<Sighting>>(
    places.map((place) => [place, allowed ? {} : { blind: FORBIDDEN }]),
  );

  /** A node that cannot be watched leaves a gap in the trace, and does not end it. */
  const onEveryNode = (command: (own: Watched[]) => NodeCommand<Partial<Sighting>[]>) =>
    Promise.all(
      [...new Set(allowed ? places.map(({ node }) => node) : [])].map(async (node) => {
        const own = places.filter((place) => place.node === node);
        const answers = await nodes
          .shell({ node })
          .run(command(own))
          .catch((error: unknown) => {
            if (!(error instanceof Failure)) throw error;
            return own.map(() => ({ blind: { reason: error.message, remedy: error.remedy } }));
          });
        for (const [index, place] of own.entries())
          seen.set(place, { ...answers[index], ...seen.get(place) });
      }),
    );

  await onEveryNode((own) => startWatching(marking, own));
  const [{ node, pid } = { node: "", pid: 0 }] = places;
  const sent = await nodes
    .shell({ node })
    .run(sendFlows(pid, args, ports))
    .finally(() => onEveryNode((own) => stopWatching(marking, own)));
  return { sent, sightings: places.map((place) => Sighting.parse(seen.get(place))) };
}

export const traceProbes = [
  defineProbe(flowPods, "api", (which, { kube }) =>
    kube.list({ groups: [""], plural: "pods" }, FlowPod, which),
  ),
  defineProbe(flowServices, "api", (which, { kube }) =>
    kube.list({ groups: [""], plural: "services" }, FlowService, which),
  ),
  defineProbe(flowSlices, "api", (which, { kube }) =>
    kube.list({ groups: ["discovery.k8s.io"], plural: "endpointslices" }, FlowSlice, which),
  ),
  commandProbe(networkStacks, ({ pods }) => readStacks(pods)),
  commandProbe(routing, readRouting),
  commandProbe(chainListing, listChain),
  commandProbe(udpEntries, ({ source, address, port }) => listUdpEntries(source, address, port)),
  defineProbe(nameLookUp, "traffic", (args, { nodes }) =>
    nodes.shell({ node: args.node }).run(lookUpNames(args)),
  ),
  defineProbe(watchedFlow, "traffic", watchFlow),
];
