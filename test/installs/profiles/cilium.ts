// A simulation of Cilium in its default tunnel mode, beside kube-proxy.
import { helm } from "./distributions.ts";
import { configMap, daemonSet, held, link, object, volumes } from "./parts.ts";

export const cilium = (release: string, { ipam, exclusive }) => ({
  traits: ["Cilium"],
  agent: "kube-system/cilium",
  tunnel: { device: "cilium_vxlan", port: 8472 },
  forwards: "eBPF",
  podMtu: 1500,
  routeMtu: 1450,
  ipam: "cilium",
  exclusive,
  config: { file: "05-cilium.conflist", name: "cilium", type: "cilium-cni" },
  objects: ({ hosts }) => [
    configMap(
      "kube-system/cilium-config",
      { "routing-mode": "tunnel", "tunnel-protocol": "vxlan", "kube-proxy-replacement": "false", ipam },
      helm(release),
    ),
    daemonSet(
      "kube-system/cilium",
      { "k8s-app": "cilium" },
      {
        containers: [{ name: "cilium-agent", image: "quay.io/cilium/cilium:v1.18.2" }],
        volumes: volumes("/var/run/cilium", "/opt/cni/bin", "/etc/cni/net.d"),
      },
      helm(release),
    ),
    ...hosts.map((host) => {
      const addresses = [
        { type: "InternalIP", ip: host.address },
        { type: "CiliumInternalIP", ip: host.at(1) },
      ];
      return object("cilium.io/v2", "CiliumNode", host.name, {
        spec: { addresses, ipam: { podCIDRs: [host.block] } },
      });
    }),
  ],
  tables: (host, peers) => ({
    link: [
      link("cilium_net", "veth", 1500),
      link("cilium_host", "veth", 1500),
      link("cilium_vxlan", "vxlan", 1500, { address: host.tunnelMac }, { external: true, id: 0, port: 8472 }),
      link("lxc5e1", "veth", 1500),
    ],
    addr: [held("cilium_host", `${host.at(1)}/32`)],
    route: [host, ...peers].map((one) => ({
      dst: one.block,
      gateway: host.at(1),
      dev: "cilium_host",
      prefsrc: host.at(1),
      ...(one !== host && { metrics: [{ mtu: 1450 }] }),
    })),
  }),
});
