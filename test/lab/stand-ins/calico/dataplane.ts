// What Felix and BIRD program on a node: real devices, routes, neighbours and FDB entries.
import { createHash } from "node:crypto";
import type { LabNode } from "../../harness/node.ts";
import { until } from "../../harness/process.ts";
import type { felixSettings } from "./felix-settings.ts";

export interface Endpoint {
  name: string;
  /** The address that the node has published. */
  address: string;
  block: string;
  address6?: string;
  block6?: string;
}

export interface Dataplane extends ReturnType<typeof felixSettings> {
  self: Endpoint;
  peers: Endpoint[];
}

export const tunnelAddress = (block: string) => block.split("/")[0];

export function vxlanMac(nodeName: string) {
  const digest = createHash("sha1").update(nodeName).digest("hex");
  return `66${digest.slice(0, 10).replace(/../g, ":$&")}`;
}

// Every lab node is on one subnet, so CrossSubnet never uses the tunnel.
const directRoute = (node: LabNode, peer: Endpoint, protocol: string) =>
  `ip route replace ${peer.block} via ${peer.address} dev ${node.nic} proto ${protocol}`;

async function programVxlan(node: LabNode, plane: Dataplane, deviceOptions: string) {
  const { self, peers } = plane;
  const links = JSON.parse(await node.sh("ip -j -d link show type vxlan"));
  const device = links.find((link) => link.ifname === "vxlan.calico");
  const { id, port, local } = device?.linkinfo.info_data ?? {};
  const keep = plane.vxlanEnabled && id === 4096 && port === 4789 && local === self.address;
  if (device && !keep) await node.sh("ip link del vxlan.calico");
  if (!plane.vxlanEnabled) {
    await node.sh("ip route flush proto 80");
    return;
  }

  const toPeer = (peer: Endpoint) => `
    ip neigh replace ${tunnelAddress(peer.block)} lladdr ${vxlanMac(peer.name)} dev vxlan.calico nud permanent
    bridge fdb replace ${vxlanMac(peer.name)} dev vxlan.calico dst ${peer.address} self permanent
    ${
      plane.crossSubnet
        ? directRoute(node, peer, "80")
        : `ip route replace ${peer.block} via ${tunnelAddress(peer.block)} dev vxlan.calico onlink`
    }`;
  const create = `
    parent=$(ip -o addr show to ${self.address} | cut -d' ' -f2)
    ip link add vxlan.calico type vxlan id 4096 dstport 4789 local ${self.address} dev $parent nolearning ${deviceOptions}`;
  await node.sh(`
    ${keep ? "" : create}
    ${device?.address === vxlanMac(self.name) && keep ? "" : `ip link set vxlan.calico address ${vxlanMac(self.name)}`}
    ip link set vxlan.calico mtu ${plane.vxlanMtu} up
    ${
      plane.vxlanPool
        ? `ip addr replace ${tunnelAddress(self.block)}/32 dev vxlan.calico ${peers.map(toPeer).join("")}`
        : "ip addr flush dev vxlan.calico; ip route flush dev vxlan.calico"
    }`);
}

export const VXLAN6_MTU = 1430;

async function programVxlan6(node: LabNode, { self, peers, vxlanPool6 }: Dataplane) {
  if (!self.block6) return;
  const device = "vxlan-v6.calico";
  const mac = ({ name }: Endpoint) => vxlanMac(`${name}-v6`);
  const toPeer = (peer: Endpoint) => `
    ip neigh replace ${tunnelAddress(peer.block6)} lladdr ${mac(peer)} dev ${device} nud permanent
    bridge fdb replace ${mac(peer)} dev ${device} dst ${peer.address6} self permanent
    ip route replace ${peer.block6} via ${tunnelAddress(peer.block6)} dev ${device} onlink`;
  const program = `
    [ -e /sys/class/net/${device} ] ||
      ip link add ${device} type vxlan id 4096 dstport 4789 local ${self.address6} dev ${node.nic} nolearning
    ip link set ${device} address ${mac(self)} mtu ${VXLAN6_MTU} up
    ip addr replace ${tunnelAddress(self.block6)}/128 dev ${device} ${peers.map(toPeer).join("")}`;
  await node.sh(vxlanPool6 ? program : `[ ! -e /sys/class/net/${device} ] || ip link del ${device}`);
}

const hex = (address: string) => `0x${Buffer.from(address.split(".").map(Number)).toString("hex")}`;

/**
 * The kernel may lack the ipip driver, so socat wraps what enters a TUN device in real protocol-4 packets.
 * It knows one destination only. A rule that runs before connection tracking puts in the right one, from
 * the inner packet's destination at bit 288.
 */
async function programIpip(node: LabNode, plane: Dataplane) {
  const { self, peers } = plane;
  const running = (await node.attempt(["systemctl", "is-active", "tunl0"])).code === 0;
  if (!plane.ipipPool) {
    if (running) await node.systemctl("stop", "tunl0");
    return;
  }
  const placeholder = self.address.replace(/\d+$/, "254");
  const steering = peers.map(
    (peer) =>
      `@nh,288,32 & 0xffffffc0 == ${hex(tunnelAddress(peer.block))} ip daddr set ${peer.address} accept`,
  );
  await node.run(["nft", "-f", "-"], {
    input: `
      table ip ipip_stand_in
      delete table ip ipip_stand_in
      table ip ipip_stand_in {
        chain output {
          type route hook output priority -350
          ip daddr != ${placeholder} accept
          ${steering.join("\n")}
        }
      }`,
  });
  if (!running) {
    const tun = `TUN:${tunnelAddress(self.block)}/32,tun-name=tunl0,iff-no-pi,iff-up`;
    await node.startUnit("tunl0", ["socat", tun, `IP4-DATAGRAM:${placeholder}:4`]);
    await until(`tunl0 on ${node.name}`, () => node.sh("ip -o link show tunl0 up"));
  }
  const toPeer = (peer: Endpoint) =>
    plane.crossSubnet
      ? directRoute(node, peer, "bird")
      : `ip route replace ${peer.block} via ${peer.address} dev tunl0 proto bird onlink`;
  await node.sh([`ip link set tunl0 mtu ${plane.ipipMtu} up`, ...peers.map(toPeer)].join("\n"));
}

export async function programDataplane(node: LabNode, plane: Dataplane, vxlanDeviceOptions = "") {
  await programVxlan(node, plane, vxlanDeviceOptions);
  await programVxlan6(node, plane);
  await programIpip(node, plane);
}
