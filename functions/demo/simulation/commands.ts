import type { Access, CommandResult, Place } from "../../../shared/clients/node-shell.ts";
import { routeFinder } from "../../../shared/domain/ip.ts";
import { GATEWAY, type Host } from "./hosts.ts";
import type { Network } from "./network.ts";

export interface Call {
  place: Place;
  /** Undefined for an address that is no node's. */
  host: Host | undefined;
  access: Access;
  /** With an empty host root. */
  argv: string[];
}

/** Gives undefined for a command that is not its own. It may throw a `Failure`, as a transport does. */
export type CommandAnswer = (call: Call) => CommandResult | undefined;

export const printed = (stdout: string, exitCode = 0): CommandResult => ({ exitCode, stdout, stderr: "" });
export const printedJson = (value: unknown): CommandResult => printed(JSON.stringify(value));

export function pingResult(answered: boolean): CommandResult {
  return answered
    ? printed("1 packets transmitted, 1 received, 0% packet loss, time 0ms\n")
    : printed("7 packets transmitted, 0 received, 100% packet loss, time 1843ms\n", 1);
}

/** Each address answers a whole run, or nothing. */
export const pingRunLines = (addresses: string[], answers: (address: string) => boolean): string[] =>
  addresses.map(
    (address, index) =>
      `${index} ${answers(address) ? "100 packets transmitted, 100" : "5 packets transmitted, 0"} received`,
  );

const UP = ["BROADCAST", "MULTICAST", "UP", "LOWER_UP"];
const DEVICES = { vxlan: "vxlan.calico", ipip: "tunl0" };

/** What `ip` and `bridge` would list on a host. */
function tablesOf(network: Network, host: Host) {
  const kind = network.tunnelOn(host.name);
  const dev = kind && DEVICES[kind];
  const peers = dev ? [...network.hosts.values()].filter((peer) => peer !== host) : [];
  const vxlanPeers = kind === "vxlan" ? peers : [];
  const { rx, tx } = network.tunnelCounters(host.name);
  const tunnel =
    kind === "vxlan"
      ? {
          mtu: 1450,
          address: host.tunnelMac,
          linkinfo: {
            info_kind: kind,
            info_data: { id: 4096, port: 4789, local: host.address, link: "eth0" },
          },
        }
      : { mtu: 1480, address: "0.0.0.0", linkinfo: { info_kind: kind } };
  const held = (ifname: string, local: string, prefixlen: number) => ({
    ifname,
    addr_info: [{ local, prefixlen, scope: "global" }],
  });
  return {
    link: [
      { ifindex: 2, ifname: "eth0", flags: UP, mtu: 1500, address: host.mac },
      ...(dev
        ? [
            {
              ifindex: 3,
              ifname: dev,
              flags: UP,
              ...tunnel,
              stats64: { rx: { packets: rx }, tx: { packets: tx } },
            },
          ]
        : []),
    ],
    addr: [held("eth0", host.address, 16), ...(dev ? [held(dev, host.tunnelAddress, 32)] : [])],
    route: [
      { dst: "default", gateway: GATEWAY, dev: "eth0" },
      { dst: "198.18.0.0/16", dev: "eth0", protocol: "kernel", prefsrc: host.address },
      ...peers.map(({ block, address, tunnelAddress }) => ({
        dst: block,
        dev,
        flags: ["onlink"],
        ...(kind === "vxlan" ? { gateway: tunnelAddress } : { gateway: address, protocol: "bird" }),
      })),
    ],
    neigh: vxlanPeers.map((peer) => ({
      dst: peer.tunnelAddress,
      dev,
      lladdr: peer.tunnelMac,
      state: ["PERMANENT"],
    })),
    fdb: vxlanPeers.map((peer) => ({
      mac: peer.tunnelMac,
      ifname: dev,
      dst: peer.address,
      state: "permanent",
    })),
  };
}

/** `ping`, and the listings of `ip` and `bridge`. */
export function networkCommands(network: Network): CommandAnswer {
  return ({ host, argv }) => {
    const [program, table, verb, target = ""] = argv.filter((word) => !word.startsWith("-"));
    if (!host) return undefined;
    if (program === "ping") return pingResult(network.reaches(host.name, argv.at(-1) ?? ""));
    if (program !== "ip" && program !== "bridge") return undefined;

    const tables = tablesOf(network, host);
    if (table === "route" && verb === "get") {
      const route = routeFinder(tables.route)(target);
      return printedJson([
        { ...route, dst: target, prefsrc: route?.dev === "eth0" ? host.address : host.tunnelAddress },
      ]);
    }
    const rows = Object.entries(tables).find(([name]) => name === table)?.[1];
    return rows && verb === "show" && !target ? printedJson(rows) : undefined;
  };
}
