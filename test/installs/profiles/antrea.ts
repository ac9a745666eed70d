// A simulation of Antrea in its default mode: Geneve, through Open vSwitch.
import { configMap, daemonSet, held, link, volumes } from "./parts.ts";

const AGENT_CONF =
  'trafficEncapMode: "encap"\ntunnelType: "geneve"\ntunnelPort: 0\ndisableTXChecksumOffload: false\ndefaultMTU: 0\n';

export const antrea = (marks: object) => ({
  traits: ["Antrea"],
  agent: "kube-system/antrea-agent",
  tunnel: { device: "genev_sys_6081", port: 6081 },
  forwards: "Open vSwitch",
  ipam: "host-local",
  config: { file: "10-antrea.conflist", name: "antrea", type: "antrea" },
  objects: () => [
    configMap("kube-system/antrea-config", { "antrea-agent.conf": AGENT_CONF }, marks),
    daemonSet(
      "kube-system/antrea-agent",
      { app: "antrea", component: "antrea-agent" },
      {
        initContainers: [{ name: "install-cni" }],
        containers: ["antrea-agent", "antrea-ovs"].map((name) => ({
          name,
          image: "antrea/antrea-agent-ubuntu:v2.4.3",
        })),
        volumes: volumes("antrea-config", "/etc/cni/net.d", "/opt/cni/bin", "/var/run/antrea"),
      },
      marks,
    ),
  ],
  tables: (host, peers) => ({
    link: [
      link("ovs-system", "openvswitch", 1500, { flags: ["BROADCAST", "MULTICAST"] }),
      link(
        "genev_sys_6081",
        "geneve",
        65_000,
        { address: host.tunnelMac, master: "ovs-system" },
        { external: true, id: 0, port: 6081 },
      ),
      link("antrea-gw0", "openvswitch", 1450),
    ],
    addr: [held("antrea-gw0", `${host.at(1)}/24`)],
    route: [
      { dst: host.block, dev: "antrea-gw0", prefsrc: host.at(1) },
      ...peers.map((peer) => ({
        dst: peer.block,
        gateway: peer.at(1),
        dev: "antrea-gw0",
        flags: ["onlink"],
      })),
    ],
  }),
});
