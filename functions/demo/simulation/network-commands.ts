import {
  BRIDGE_NF,
  CONNTRACK_COUNT,
  CONNTRACK_MAX,
  forwardingOf,
  IP_FORWARD,
} from "../../../shared/domain/facts/kernel.ts";
import type { SimulatedCluster } from "./cluster.ts";
import { pingRunLines, printed } from "./commands.ts";
import { GATEWAY, type Host } from "./hosts.ts";
import type { Network } from "./network.ts";

const SYSCTLS = {
  [IP_FORWARD]: 1,
  [BRIDGE_NF]: 1,
  [CONNTRACK_COUNT]: 1200,
  [CONNTRACK_MAX]: 131_072,
  ...Object.fromEntries(["eth0", "tunl0", "vxlan.calico"].map((device) => [forwardingOf(device), 1])),
};

/** Three words to a check: its kind, its address with any port, and its payload. */
function outcomes(network: Network, host: Host, words: string[]): string[] {
  const targets = words.filter((_, index) => index % 3 === 1).map((target) => target.replace(/:\d+$/, ""));
  return targets.map((address, index) => `${index} ${network.reaches(host.name, address) ? "ok" : "silent"}`);
}

const devLine = (device: string, { rx, tx }: { rx: number; tx: number }) =>
  `${device}: 0 ${rx} 0 0 0 0 0 0 0 ${tx} 0 0 0 0 0 0`;

function burst(network: Network, host: Host, [address = "", device = ""]: string[]): string[] {
  const before = devLine(device, network.tunnelCounters(host.name));
  const answered = Array.from({ length: 50 }, () => network.reaches(host.name, address)).filter(Boolean);
  return [
    before,
    `50 packets transmitted, ${answered.length} received`,
    devLine(device, network.tunnelCounters(host.name)),
  ];
}

/** By the name of each script, what it prints on a healthy node. The cluster has no kube-proxy and no DNS. */
const SCRIPTS: Record<string, (network: Network, host: Host, args: string[]) => string[]> = {
  pod: (_network, _host, [address]) => [
    `2: eth0    inet ${address}/32 scope global eth0`,
    "2: eth0@if7: <BROADCAST,MULTICAST,UP> mtu 1450 state UP",
  ],
  traffic: outcomes,
  "ping-runs": (network, host, addresses) =>
    pingRunLines(addresses, (address) => network.reaches(host.name, address)),
  burst,
  received: (network, host, [device = ""]) => [devLine(device, network.tunnelCounters(host.name))],
  sysctls: () => Object.entries(SYSCTLS).map(([key, value]) => `${key}:${value}`),
  "who-has": (network, host, [, , address = ""]) => {
    const owner = network.hostAt(address);
    const replies = owner && owner !== host ? [`Unicast reply from ${address} [${owner.mac}]  0.6ms`] : [];
    return [...replies, "Sent 1 probes (1 broadcast(s))"];
  },
  "proxy-health": () => ["socat[7] E connect(): Connection refused"],
  "own-resolvers": () => [`nameserver ${GATEWAY}`],
  "device-manager": () => [],
  "sysctl-source": () => [],
};

export function simulateNetwork({ commands, network }: SimulatedCluster): void {
  commands.push(({ host, argv: [, , , name = "", ...args] }) => {
    const script = name.startsWith("kubemend-") ? SCRIPTS[name.slice("kubemend-".length)] : undefined;
    return host && script && printed(script(network, host, args).join("\n"));
  });
}
