// A STAND-IN for an NSX segment and its Tier-1 gateway: a Linux router that keeps each ARP entry for at least 480 s,
// and learns a new MAC from nothing but a gratuitous ARP.
import { addBridge, type Host, type Nic } from "../../harness/host.ts";
import type { Lab } from "../../harness/lab.ts";
import { sh } from "../../harness/process.ts";

export const HOLD_SECONDS = 480;
const GATEWAY_MAC = "02:50:56:56:44:52";

let serial = 0;
export const newMac = () =>
  `00:50:56:aa:${(++serial >> 8).toString(16).padStart(2, "0")}:${(serial % 256).toString(16).padStart(2, "0")}`;

export type Segment = Awaited<ReturnType<typeof startSegment>>;

/**
 * The API server is always beyond the gateway. With `direct`, the test and kubemend also have a leg on the segment
 * itself; without it, their way to a guest crosses the gateway too.
 */
export async function startSegment(lab: Lab, prefix: string, { direct = false } = {}) {
  const id = ++serial;
  const bridge = await addBridge(`segment${id}`, direct ? `${prefix}.2/24` : undefined);
  const gatewayAddress = `${prefix}.1`;
  const gateway = await lab.addHost(`gateway${id}`);
  await gateway.addNic({ bridge, cidr: `${gatewayAddress}/24`, name: "downlink", mac: GATEWAY_MAC });
  // Linux draws each entry's life from half to one and a half times the base.
  await gateway.sh(`
    sysctl -qw net.ipv4.ip_forward=1
    sysctl -qw net.ipv4.neigh.downlink.base_reachable_time_ms=${HOLD_SECONDS * 2000}
    sysctl -qw net.ipv4.neigh.downlink.delay_first_probe_time=${HOLD_SECONDS}
    nft -f - <<EOF
table arp tier1 {
  counter gratuitous {}
  chain input {
    type filter hook input priority 0
    iifname downlink arp operation request arp daddr ip ${gatewayAddress} drop
    ${Array.from({ length: 30 }, (_, index) => `arp saddr ip ${prefix}.${10 + index} arp daddr ip ${prefix}.${10 + index} counter name gratuitous`).join("\n")}
  }
}
EOF`);
  await sh(
    direct
      ? `ip route add ${prefix}.0/24 via ${gateway.address} table ${id}; ip rule add from ${lab.address} to ${prefix}.0/24 table ${id}`
      : `ip route add ${prefix}.0/24 via ${gateway.address}`,
  );
  await Promise.all(lab.nodes.map((node) => node.sh(`ip route add ${prefix}.0/24 via ${gateway.address}`)));

  /** The gateway ignores requests, from which Linux would learn, so each host is told its MAC. */
  async function attach<T extends Host>(address: string, start: (nic: Nic) => Promise<T>) {
    const mac = newMac();
    const host = await start({ bridge, cidr: `${address}/24`, name: "ens224", mac, gateway: gatewayAddress });
    await host.sh(`ip neigh replace ${gatewayAddress} lladdr ${GATEWAY_MAC} dev ens224 nud permanent`);
    return { ...host, mac };
  }

  return {
    /** Hosts have .10 to .39. */
    address: (last: number) => `${prefix}.${last}`,
    gatewayAddress,

    addHost: (name: string, address: string) => attach(address, (nic) => lab.addHost(name, nic)),
    /** A host with a container runtime, which can become a node. */
    addMachine: (name: string, address: string) => attach(address, (nic) => lab.addMachine({ name, nic })),

    answers: async (host: Host) =>
      (await host.attempt(["ping", "-c", "1", "-i", "0.2", "-w", "1", gatewayAddress])).code === 0,
    /** The MAC that the gateway holds for the address. */
    entry: async (address: string) => JSON.parse(await gateway.sh(`ip -j neigh show ${address}`))[0]?.lladdr,
    /** As if the entry had aged out. */
    forget: (address: string) => gateway.sh(`ip neigh flush to ${address}`),
    /** How many gratuitous ARPs the gateway has heard. */
    announcements: async () =>
      Number(/packets (\d+)/.exec(await gateway.sh("nft list counter arp tier1 gratuitous"))[1]),
  };
}
