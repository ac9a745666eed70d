import {
  DeviceName,
  networkStacks,
  type Sending,
  type Stack,
  watchedFlow,
} from "../../../../shared/domain/facts/trace.ts";
import { all, type Inquiry, MissingEvidence, need, orElse } from "../../../../shared/domain/inquiry.ts";
import type { Unseen } from "../../../../shared/domain/trace.ts";
import { type Journey, journeyOf } from "./journey.ts";
import { type End, type Flow, hasOwnNetwork, labelOf, type Place, peerOf, type Source } from "./model.ts";
import { hasArrived } from "./verdict.ts";

export type Site = Omit<Place, "seen">;

/** The namespaces of the sender, which comes first, of these other ends, and of their nodes. */
export function* sitesOf(from: Source, others: End[]): Inquiry<{ sites: [Site, ...Site[]]; gaps: Unseen[] }> {
  const ends = [from, ...others];
  const gaps: Unseen[] = [];
  function* on(node: string): Inquiry<Site[]> {
    const pods = ends.filter((end) => end.node === node && hasOwnNetwork(end));
    const reading = need(networkStacks({ node, pods: [...new Set(pods.map(({ address }) => address))] }));
    const orGap = orElse(reading, ({ reason, remedy }): Stack[] => {
      gaps.push({ summary: `Nothing could be seen on ${node}. ${reason}.`, advice: [remedy] });
      return [];
    });
    const stacks = yield* node === from.node ? reading : orGap;
    return stacks.map((stack) => ({
      node,
      stack,
      pod: pods.find(({ address }) => address === stack.pod)?.pod,
    }));
  }
  const found = (yield* all([...new Set(ends.flatMap(({ node }) => node ?? []))].map(on))).flat();
  const first = found.find(
    ({ node, stack }) => node === from.node && stack.pod === (hasOwnNetwork(from) ? from.address : ""),
  );
  if (first) return { sites: [first, ...found.filter((site) => site !== first)], gaps };
  throw new MissingEvidence({
    state: "failed",
    reason: `No process on ${from.node} is in the network namespace of ${labelOf(from)}`,
    remedy:
      "A pod in a sandbox, such as gVisor or Kata, cannot be entered. Trace from another pod, or from its node.",
  });
}

/** All but the veths of the pods that have no part in the flow. */
function watchedDevices(site: Site, sites: Site[]): string[] {
  const peers = sites.filter(({ node, pod }) => pod && node === site.node).map((pod) => peerOf(site, pod));
  const isOthers = ({ linkinfo, addr_info, ifname }: Stack["devices"][number]) =>
    linkinfo?.info_kind === "veth" &&
    /^(veth|cali|lxc|eni)/.test(ifname) &&
    !addr_info.some(({ scope }) => scope === "global");
  return site.stack.devices
    .filter((device) => site.pod || peers.includes(device) || !isOthers(device))
    .flatMap(({ ifname }) => DeviceName.safeParse(ifname).data ?? [])
    .slice(0, 200);
}

/** Sends several flows at once. Gives the one that failed and got furthest, or else the first. */
export function* send(
  flow: Flow,
  sites: Site[],
  how: Pick<Sending, "flows" | "waitMs" | "repeat" | "padded">,
): Inquiry<{ journey: Journey; journeys: Journey[]; failed: number }> {
  const { protocol, address, port, query } = flow;
  const vxlanPorts = sites.flatMap(({ stack }) =>
    stack.devices.flatMap(({ linkinfo }) => linkinfo?.info_data?.port ?? []),
  );
  const { sent, sightings } = yield* need(
    watchedFlow({
      ...{ protocol, address, port, query, ...how },
      tunnelPorts: [...new Set(vxlanPorts)],
      places: sites.map((site) => ({
        node: site.node,
        pid: site.stack.pid,
        devices: watchedDevices(site, sites),
        bridged: site.stack.devices.some(({ linkinfo }) => linkinfo?.info_kind === "bridge"),
      })),
    }),
  );
  const places = sites.flatMap((site, index) => {
    const seen = sightings[index];
    const visits = seen?.visits.map((visit) => ({ ...visit, id: `${index}.${visit.id}` })) ?? [];
    return seen ? { ...site, seen: { ...seen, visits } } : [];
  });
  // A port that the sender's own programs hold says nothing of the path.
  const started = sent.filter(({ error }) => !/Address (already )?in use/.test(error ?? ""));
  const followed = (started.length > 0 ? started : sent).map((one) => ({
    ...journeyOf(flow, places, one),
    size: how.padded?.size,
  }));
  const failed = followed.filter((one) => !hasArrived(one)).length;
  // The flows to a Service part ways, so one obstacle may have met only one of them.
  const lostTogether = flow.backends.length > 1 ? 1 : Math.max(failed, 1);
  const journeys = followed.map((one) => ({ ...one, lostTogether }));
  const rank = (one: Journey) => (hasArrived(one) ? -1 : one.request.stops.length + one.reply.stops.length);
  return { journey: journeys.reduce((best, one) => (rank(one) > rank(best) ? one : best)), journeys, failed };
}
