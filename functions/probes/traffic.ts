import {
  askWhoHas,
  countChecksumErrors,
  countReceived,
  describePod,
  searchLargestPacket,
  sendBurst,
  sendChecks,
} from "../../shared/clients/commands/traffic.ts";
import {
  addressClaimants,
  checksumErrors,
  largestPacket,
  probePod,
  traffic,
  tunnelBurst,
} from "../../shared/domain/facts/traffic.ts";
import { defineProbe } from "../worker/probe.ts";
import { commandProbe } from "./command-probe.ts";

export const trafficProbes = [
  defineProbe(probePod, "traffic", async ({ node }, { nodes }) =>
    nodes.shell({ node }).run(describePod(await nodes.podAddress(node))),
  ),
  defineProbe(traffic, "traffic", ({ node, side, checks }, { nodes }) =>
    nodes.shell({ node }).run(sendChecks(side, checks)),
  ),
  defineProbe(largestPacket, "traffic", ({ node, side, address, most }, { nodes }) =>
    nodes.shell({ node }).run(searchLargestPacket(side, address, most)),
  ),
  commandProbe(checksumErrors, ({ side }) => countChecksumErrors(side)),
  defineProbe(tunnelBurst, "traffic", async ({ from, to, address, device }, { nodes }) => {
    const received = () => nodes.shell({ node: to }).run(countReceived(device));
    const before = await received();
    const burst = await nodes.shell({ node: from }).run(sendBurst(address, device));
    return { ...burst, arrived: (await received()) - before };
  }),
  // It listens for a second. At this cost that second passes while the survey's pods start.
  defineProbe(addressClaimants, "traffic", ({ node, device, address, owner }, { nodes }) =>
    nodes.shell({ node }).run(askWhoHas(device, address, owner)),
  ),
];
