import { sh } from "../harness/process.ts";
import { fault } from "./fault.ts";
import { transfers } from "./world.ts";

const HARDENING = "/etc/sysctl.d/99-zz-hardening.conf";

export const forwardingOff = (node: string) =>
  fault("ip-forward-off", {
    ends: "repaired",
    undoBreaksIt: true,
    inject: ({ lab }) => lab.node(node).sh("sysctl -qw net.ipv4.ip_forward=0"),
    heal: ({ lab }) => lab.node(node).sh("sysctl -qw net.ipv4.ip_forward=1"),
  });

/** A file would turn it off again, so the repair is only a workaround. */
export const hardened = (node: string) =>
  fault("ip-forward-off", {
    ends: "mitigated",
    async inject({ lab }) {
      await lab.node(node).write(HARDENING, "# CIS 3.2.1\nnet.ipv4.ip_forward = 0\n");
      await lab.node(node).sh(`sysctl -qp ${HARDENING}`);
    },
    heal: ({ lab }) => lab.node(node).sh(`rm ${HARDENING}; sysctl -qw net.ipv4.ip_forward=1`),
  });

export const tunnelForwardingOff = (node: string) => {
  const set =
    (value: number) =>
    ({ lab, tunnel }) =>
      lab.node(node).sh(`echo ${value} >/proc/sys/net/ipv4/conf/${tunnel.device}/forwarding`);
  return fault("ip-forward-off", { ends: "repaired", inject: set(0), heal: set(1) });
};

/** `world.neighbour` is a second pod on n1, and `world.localService` leads to n1's echo pod alone. */
export const bridgeNfOff = (node: string) => {
  const set =
    (value: number) =>
    ({ lab }) =>
      lab.node(node).sh(`sysctl -qw net.bridge.bridge-nf-call-iptables=${value}`);
  return fault("bridge-nf-off", {
    ends: "repaired",
    undoBreaksIt: true,
    inject: set(0),
    heal: set(1),
    works: (world) => transfers(world.neighbour, world.localService),
  });
};

// The limit is the machine's, but each namespace counts for itself. The way to the kubelet is left untracked:
// on a node that is really full, an exec gets through only now and then.
export const fillConntrack = (share: number) => `
nft -f - <<RULES
table inet untracked {
  chain prerouting { type filter hook prerouting priority -300; iif lo notrack; tcp dport 10250 notrack; }
  chain output { type filter hook output priority -300; oif lo notrack; tcp sport 10250 notrack; }
}
RULES
conntrack -F 2>/dev/null
awk -v max=$(cat /proc/sys/net/netfilter/nf_conntrack_max) 'BEGIN { for (i = 0; i < max * ${share}; i++)
  printf "-I -p udp -s 198.19.200.9 -d 198.19.201.%d --sport %d --dport 9 -t 600 -u SEEN_REPLY,ASSURED\\n", i / 60000, 1 + i % 60000 }' |
  conntrack -R - 2>/dev/null || true`;

export const EMPTY_CONNTRACK = "conntrack -F 2>/dev/null; nft delete table inet untracked";

/** Its repair cannot run here: the limit is read-only in a namespace. */
export const fullConntrack = (node: string) =>
  fault("conntrack-full", {
    inject: ({ lab }) => lab.node(node).sh(fillConntrack(1)),
    heal: ({ lab }) => lab.node(node).sh(EMPTY_CONNTRACK),
  });

export function addressTwin(node: string) {
  let twin;
  return fault("duplicate-ip", {
    async inject({ lab }) {
      twin = await lab.addHost("twin", { cidr: `${lab.node(node).address}/24` });
    },
    works: async ({ lab }) =>
      (await lab.node(node).attempt(["arping", "-D", "-w", "1", "-I", "eth0", lab.node(node).address]))
        .code === 0,
    async heal({ lab }) {
      await twin.powerOff();
      await sh(`ip neigh flush dev ${lab.bridge}`);
      await Promise.all(lab.nodes.map((other) => other.sh("ip neigh flush dev eth0")));
    },
  });
}

/** As on clones that share a machine id, from which udev derives the MAC of Flannel's device. */
export const clonedTunnelMac = (original: string, clone: string) =>
  fault("duplicate-mac", {
    async inject(world) {
      const [{ address }] = JSON.parse(
        await world.lab.node(original).sh(`ip -j link show ${world.tunnel.device}`),
      );
      world.flannel.detected.mac.set(clone, address);
      await world.resync();
    },
    async heal(world) {
      world.flannel.detected.mac.delete(clone);
      await world.resync();
      // The peers sent the original's MAC to the clone until just now.
      await world.resync();
    },
  });
