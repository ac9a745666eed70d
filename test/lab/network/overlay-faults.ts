// Faults of the tunnel and of the network under it. `world.tunnel` is the CNI's device and port, and
// `world.resync` has the stand-in agents program every node afresh.
import { attempt, daemon, run, sh, until } from "../harness/process.ts";
import { fault } from "./fault.ts";

const loadRules = (rules: string) => run(["nft", "-f", "-"], { input: rules });

/** A rule in the switch between the nodes. Their traffic with the API server does not pass it. */
export function inFabric(name: string, rule: (world) => string) {
  const table = ({ lab }) => `bridge ${lab.name}_${name}`;
  const ports = ({ lab }) => lab.nodes.map(({ port }) => port).join(",");
  // Under kubeadm the API server is on a node.
  const spared = ({ lab }) =>
    lab.servers ? "tcp dport { 6443, 10250 } accept; tcp sport { 6443, 10250 } accept;" : "";
  return {
    inject: (world) =>
      loadRules(
        `table ${table(world)} { chain forward { type filter hook forward priority 0; ${spared(world)} iifname { ${ports(world)} } ${rule(world)}; }; }`,
      ),
    heal: (world) => sh(`nft delete table ${table(world)}`),
  };
}

export function onHost(node: string, hook: string, rule: (world) => string) {
  return {
    inject: (world) =>
      world.lab.node(node).run(["nft", "-f", "-"], {
        input: `table inet firewall { chain ${hook} { type filter hook ${hook} priority 0; ${rule(world)}; }; }`,
      }),
    heal: ({ lab }) => lab.node(node).sh("nft delete table inet firewall"),
  };
}

export const blockedEverywhere = fault(
  "tunnel-blocked",
  inFabric("blocked", ({ tunnel }) => `udp dport ${tunnel.port} drop`),
);

export const blockedOneWay = (from: string, to: string) =>
  fault(
    "tunnel-blocked",
    inFabric(
      "blocked",
      ({ lab, tunnel }) =>
        `ip saddr ${lab.node(from).address} ip daddr ${lab.node(to).address} udp dport ${tunnel.port} drop`,
    ),
  );

export const blockedOnHost = (node: string) =>
  fault(
    "tunnel-blocked",
    onHost(node, "input", ({ tunnel }) => `udp dport ${tunnel.port} counter drop`),
  );

/** The switch drops larger packets and tells nobody. */
export function narrowPath(mtu: number) {
  const { inject, heal } = inFabric("narrow", () => `ip length > ${mtu} drop`);
  return fault("mtu-too-large", {
    inject,
    async heal(world) {
      await heal(world);
      await Promise.all(world.pods.map((pod) => pod.attempt(["ip", "route", "flush", "cache"])));
    },
  });
}

/**
 * A NIC that never fills in a checksum: the senders' tunnel packets are relayed through user space, where they
 * lose the note that one is still due.
 */
export function brokenOffload(...senders: string[]) {
  let relays = [];
  const relayPort = (lab, index: number) => 14_000 + Number(lab.name.slice(3)) * 10 + index;
  return fault("checksum-offload", {
    ends: "mitigated",
    undoBreaksIt: true,
    async inject({ lab, tunnel }) {
      relays = lab.nodes.map((node, index) =>
        daemon(`${lab.name}-relay`, [
          "socat",
          "-u",
          `UDP-RECV:${relayPort(lab, index)}`,
          `UDP-SENDTO:${node.address}:${tunnel.port}`,
        ]),
      );
      const [{ address: mac }] = JSON.parse(await sh(`ip -j link show ${lab.bridge}`));
      const ports = senders.map((name) => lab.node(name).port).join(",");
      const redirects = lab.nodes.map(
        (node, index) =>
          `ip daddr ${node.address} udp dport ${tunnel.port} redirect to :${relayPort(lab, index)}`,
      );
      await loadRules(`
        table ip ${lab.name}_relay { chain prerouting { type nat hook prerouting priority -100; ${redirects.join("; ")}; }; }
        table bridge ${lab.name}_relay { chain prerouting { type filter hook prerouting priority 0
          iifname { ${ports} } udp dport ${tunnel.port} meta pkttype set host ether daddr set ${mac}; }; }`);
    },
    async heal({ lab, tunnel }) {
      await sh(`nft delete table bridge ${lab.name}_relay; nft delete table ip ${lab.name}_relay`);
      await Promise.all(relays.map((relay) => relay.stop()));
      for (const name of senders) {
        await attempt(["conntrack", "-D", "-p", "udp", "-s", lab.node(name).address]);
        await lab.node(name).sh(`ethtool -K ${tunnel.device} tx-checksum-ip-generic on`);
      }
    },
  });
}

function drift(cause: string, node: string, script: (world) => string) {
  return fault(cause, {
    ends: "repaired",
    inject: (world) => world.lab.node(node).sh(`device=${world.tunnel.device}; ${script(world)}`),
    heal: (world) => world.resync(),
  });
}

const DEVICE_DRIFT = {
  bounced: "ip link set $device down; ip link set $device up",
  down: "ip link set $device down",
  deleted: "ip link del $device",
  "new MAC": "ip link set $device address 0e:ba:d0:00:00:01",
};

export const deviceDrift = (node: string, how: keyof typeof DEVICE_DRIFT) =>
  drift("tunnel-device-drift", node, () => DEVICE_DRIFT[how]);

const tunnelAddressOf = (peer) => peer.podBlock.split("/")[0];

const PEER_DRIFT = {
  fdb: (peer) =>
    `bridge fdb del $(bridge fdb show dev $device | awk '$3 == "${peer.address}" { print $1 }') dev $device self`,
  neighbour: (peer) =>
    `ip neigh replace ${tunnelAddressOf(peer)} lladdr 0e:ba:d0:00:00:02 dev $device nud permanent`,
  route: (peer) => `ip route del ${peer.podBlock}`,
};

export const peerDrift = (node: string, peer: string, entry: keyof typeof PEER_DRIFT) =>
  drift("tunnel-peer-drift", node, ({ lab }) => PEER_DRIFT[entry](lab.node(peer)));

/** The real NetworkManager starts, and is told to get the device's address by DHCP. */
export const takeover = (node: string) =>
  fault("network-manager-takeover", {
    ends: "repaired",
    async inject({ lab, tunnel: { device } }) {
      const host = lab.node(node);
      await host.write("/run/NetworkManager/conf.d/keep-resolver.conf", "[main]\ndns=none\n");
      await host.systemctl("start", "NetworkManager");
      await until(`NetworkManager to see ${device}`, () => host.sh(`nmcli connection show ${device}`));
      await host.sh(`
        nmcli connection modify --temporary ${device} ipv4.method auto ipv4.addresses "" ipv4.routes "" ipv4.dhcp-timeout infinity
        nmcli --wait 0 connection up ${device}`);
    },
    async heal(world) {
      await world.lab.node(node).sh(`
        systemctl stop NetworkManager
        rm -rf /run/NetworkManager /etc/NetworkManager/conf.d/*kubemend*`);
      await world.resync();
    },
  });

/** A second NIC that leads nowhere, whose address the agent picks when it next starts. */
export const strayNic = (node: string) =>
  fault("wrong-interface", {
    ends: "repaired",
    async inject(world) {
      await world.lab
        .node(node)
        .sh(
          "ip link add eth1 type veth peer name nowhere; ip addr add 198.18.250.2/24 dev eth1; ip link set eth1 up",
        );
      await world.detectAddress(node, "198.18.250.2");
    },
    async heal(world) {
      await world.detectAddress(node, undefined);
      await world.lab.node(node).sh("ip link del eth1");
    },
  });

// Only a trace explains these two. Each looks like a fault with a repair.
export const legacyDropPolicy = (node: string) =>
  fault("packet-dropped", {
    inject: ({ lab }) => lab.node(node).sh("iptables-legacy -P FORWARD DROP"),
    heal: ({ lab }) => lab.node(node).sh("iptables-legacy -P FORWARD ACCEPT"),
  });

export const onlyPingsForwarded = (node: string) =>
  fault(
    "packet-dropped",
    onHost(node, "forward", () => "meta l4proto { tcp, udp } drop"),
  );
