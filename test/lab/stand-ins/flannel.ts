// A stand-in for Flannel's VXLAN backend. Its DaemonSet's pods only sleep: each time one starts, this code does
// on that node what flanneld and its CNI plugin would. Like Flannel before v0.27.4, it never mends drift.
import { agentDaemonSet, nodesReady, rolledOut } from "../harness/daemon-set.ts";
import { isReady } from "../harness/kube.ts";
import type { Lab } from "../harness/lab.ts";
import type { LabNode } from "../harness/node.ts";
import { until } from "../harness/process.ts";

const name = "kube-flannel-ds";
const podsPath = `/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D${name}`;

// Neither is the default, so that nothing passes by assuming them.
export const flannelTunnel = { vni: 7, port: 8999, device: "flannel.7", device6: "flannel-v6.7" };

// The real bridge plugin does the work. It is shown a file in place of ip_forward, which it would switch on.
const plugin = `#!/bin/sh
exec unshare --mount sh -ec '
  mount --bind /opt/cni/forwarding /proc/sys/net/ipv4/ip_forward
  exec /usr/lib/cni/bridge'
`;

export const flannelConflist = (node: LabNode, range = {}) =>
  JSON.stringify({
    name: "cbr0",
    cniVersion: "0.3.1",
    plugins: [
      {
        type: "flannel",
        bridge: "cni0",
        isDefaultGateway: true,
        hairpinMode: true,
        mtu: node.podBlock6 ? 1430 : 1450,
        ipam: { type: "host-local", ranges: node.podBlocks.map((subnet) => [{ subnet, ...range }]) },
      },
    ],
  });

export async function installFlannel(lab: Lab) {
  const { vni, port, device, device6 } = flannelTunnel;
  /** What a starting pod finds, by node, where that is not the usual. */
  const detected = { address: new Map<string, string>(), mac: new Map<string, string>() };
  const leases = new Map<LabNode, { address: string; mac: string }>();
  const tunnelAddress = (node: LabNode) => node.podBlock.split("/")[0];

  const entriesFor = (peer: LabNode) => `
    ip neigh replace ${tunnelAddress(peer)} lladdr ${leases.get(peer).mac} dev ${device} nud permanent
    bridge fdb replace ${leases.get(peer).mac} dev ${device} dst ${leases.get(peer).address} self permanent
    ip route replace ${peer.podBlock} via ${tunnelAddress(peer)} dev ${device} onlink`;

  /** With EnableIPv6 there is a second tunnel, between the nodes' IPv6 addresses. Gives its annotations. */
  async function startUp6(node: LabNode) {
    const mac = ({ name: nodeName }: LabNode) => `0e:00:00:06:07:0${nodeName.slice(1)}`;
    const gateway = ({ podBlock6 }: LabNode) => podBlock6.split("/")[0];
    const toPeer = (peer: LabNode) => `
      ip neigh replace ${gateway(peer)} lladdr ${mac(peer)} dev ${device6} nud permanent
      bridge fdb replace ${mac(peer)} dev ${device6} dst ${peer.address6} self permanent
      ip route replace ${peer.podBlock6} via ${gateway(peer)} dev ${device6} onlink`;
    const peers = lab.nodes.filter((peer) => peer !== node);
    await node.sh(`
      ip link del ${device6} 2>/dev/null || true
      ip link add ${device6} address ${mac(node)} mtu 1430 type vxlan id ${vni} dstport ${port} local ${node.address6} dev ${node.nic} nolearning
      ip addr add ${gateway(node)}/128 dev ${device6}
      ip link set ${device6} up ${peers.map(toPeer).join("")}`);
    return {
      "flannel.alpha.coreos.com/backend-v6-data": JSON.stringify({ VNI: vni, VtepMAC: mac(node) }),
      "flannel.alpha.coreos.com/public-ipv6": node.address6,
    };
  }

  async function startUp(node: LabNode, pod) {
    const pinned = pod.spec.containers[0].env?.some((variable) => variable.name === "FLANNELD_IFACE");
    const address = (!pinned && detected.address.get(node.name)) || node.address;
    const mac = detected.mac.get(node.name) ?? `0e:00:00:00:07:0${node.name.slice(1)}`;
    const changed = JSON.stringify(leases.get(node)) !== JSON.stringify({ address, mac });
    leases.set(node, { address, mac });
    const peers = [...leases.keys()].filter((peer) => peer !== node);
    await node.sh(`
      ip link del ${device} 2>/dev/null || true
      parent=$(ip -o addr show to ${address} | cut -d' ' -f2)
      ip link add ${device} address ${mac} mtu 1450 type vxlan id ${vni} dstport ${port} local ${address} dev $parent nolearning noudpcsum
      ip addr add ${tunnelAddress(node)}/32 dev ${device}
      ip link set ${device} up ${peers.map(entriesFor).join("")}`);
    if (changed) await Promise.all(peers.map((peer) => peer.sh(entriesFor(node))));
    const annotations = {
      "flannel.alpha.coreos.com/backend-type": "vxlan",
      "flannel.alpha.coreos.com/backend-data": JSON.stringify({ VNI: vni, VtepMAC: mac }),
      "flannel.alpha.coreos.com/public-ip": address,
      ...(lab.ipv6 && (await startUp6(node))),
    };
    await lab.kube.patch(`/api/v1/nodes/${node.name}`, { metadata: { annotations } });
  }

  const started = new Set<string>();
  let work = Promise.resolve();
  const running = (pods) => pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp);
  const containerOf = (pod) => pod.status.containerStatuses[0].containerID;
  function onPods(pods) {
    for (const pod of running(pods).filter((one) => !started.has(containerOf(one)))) {
      started.add(containerOf(pod));
      work = work
        .then(() => startUp(lab.node(pod.spec.nodeName), pod))
        .catch((error) => lab.signal.aborted || console.warn(`Stand-in Flannel: ${error.message}`));
    }
  }
  void lab.kube.watch(podsPath, onPods, lab.signal);

  await lab.onEveryNode(async (node) => {
    await lab.kube.patch(`/api/v1/nodes/${node.name}`, {
      spec: { podCIDR: node.podBlocks[0], podCIDRs: node.podBlocks },
    });
    await node.write("/opt/cni/forwarding", "1\n");
    await node.write("/opt/cni/bin/flannel", plugin, "755");
    await node.write("/etc/cni/net.d/10-flannel.conflist", flannelConflist(node));
  });
  const netConf = {
    Network: lab.podCidr,
    ...(lab.ipv6 && { EnableIPv6: true, IPv6Network: lab.ipv6.podCidr }),
    Backend: { Type: "vxlan", VNI: vni, Port: port },
  };
  await lab.kube.create({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "kube-flannel-cfg", namespace: "kube-system" },
    data: { "net-conf.json": JSON.stringify(netConf) },
  });
  const volumes = [
    { name: "cni", hostPath: { path: "/etc/cni/net.d" } },
    { name: "flannel-cfg", configMap: { name: "kube-flannel-cfg" } },
  ];
  await lab.kube.create(agentDaemonSet({ name, container: { name: "kube-flannel" }, pod: { volumes } }));

  async function settled() {
    await rolledOut(lab, name);
    await until("Flannel to start on every node", async () => {
      const pods = running(await lab.kube.list(podsPath));
      return pods.length === lab.nodes.length && pods.every((pod) => started.has(containerOf(pod)));
    });
    await work;
  }
  await settled();
  await nodesReady(lab);

  return {
    detected,
    settled,
    /** Does again what every pod did at its start, which mends any drift. */
    async resync() {
      await settled();
      for (const pod of running(await lab.kube.list(podsPath))) {
        const node = lab.node(pod.spec.nodeName);
        await startUp(node, pod);
      }
    },
  };
}
