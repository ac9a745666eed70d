import { askWhoHas } from "../../shared/clients/commands/arp.ts";
import {
  countChecksumErrors,
  countReceived,
  describePod,
  searchLargestPacket,
  sendBurst,
  sendChecks,
} from "../../shared/clients/commands/traffic.ts";
import type { NodeShell } from "../../shared/clients/node-shell.ts";
import {
  addressClaimants,
  checksumErrors,
  controlPod,
  type Echo,
  largestPacket,
  PING_BYTES,
  type PodAddresses,
  passed,
  ping,
  podPing,
  probePod,
  type Side,
  traffic,
  tunnelBurst,
} from "../../shared/domain/facts/traffic.ts";
import { Family, familyOf, inFamily } from "../../shared/domain/ipv4.ts";
import { defineProbe } from "../worker/probe.ts";
import { commandProbe } from "./command-probe.ts";

async function pingFrom(shell: NodeShell, side: Side, address: string): Promise<Echo> {
  const [outcome] = await shell.run(sendChecks(side, [{ kind: "icmp", address, bytes: PING_BYTES }]));
  return { answered: passed(outcome) };
}

function byFamily(addresses: string[]): PodAddresses {
  const [ipv4, ipv6] = Family.options.map((family) => inFamily(addresses, family));
  return ipv4 ? { address: ipv4, ...(ipv6 && { ipv6 }) } : { address: ipv6 ?? "" };
}

export const trafficProbes = [
  defineProbe(probePod, "traffic", async ({ node }, { nodes }) =>
    nodes.shell({ node }).run(describePod(byFamily(await nodes.podAddresses(node)))),
  ),
  defineProbe(controlPod, "traffic", async ({ node }, { nodes }) =>
    byFamily(await nodes.podAddresses(node, true)),
  ),
  defineProbe(traffic, "traffic", ({ node, side, checks }, { nodes }) =>
    nodes.shell({ node }).run(sendChecks(side, checks)),
  ),
  defineProbe(podPing, "traffic", async ({ from, to }, { nodes }) => {
    // Asking for both addresses starts both pods at once.
    const [theirs] = await Promise.all([nodes.podAddresses(to), nodes.podAddresses(from)]);
    const { address, ipv6 } = byFamily(theirs);
    const pingTo = (target: string) => pingFrom(nodes.shell({ node: from }), "pod", target);
    const [echo, second] = await Promise.all([pingTo(address), ipv6 && pingTo(ipv6)]);
    return { ...echo, family: familyOf(address), ...(second && { answeredIpv6: second.answered }) };
  }),
  defineProbe(ping, "node", ({ from, to }, { nodes }) => pingFrom(nodes.shell(from), "host", to)),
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
