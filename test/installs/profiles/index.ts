// The stock installs. Each is a simulation, written from the vendors' manifests and source: none has run for real.
import { antrea } from "./antrea.ts";
import { kubesprayCalico, operatorCalico } from "./calico.ts";
import { cilium } from "./cilium.ts";
import { helm, k3s, kubeadm, kubespray, rke2, talos, tkg } from "./distributions.ts";
import { flannel, rke2Canal } from "./flannel.ts";

const KUBESPRAY = "kubernetes-sigs/kubespray roles/network_plugin";
const FLANNEL = "flannel-io/flannel Documentation/kube-flannel.yml, pkg/subnet/kube/annotations.go";
const OPERATOR = "tigera/operator pkg/render/node.go, pkg/controller/ippool/defaults.go";
const CILIUM = "cilium/cilium pkg/defaults/node.go";
const CILIUM_GUESSES = [
  "Its devices, routes and IPAM error follow output that users have published.",
  "Whether it drops a fragmented ping between pods. The simulation assumes that it does.",
];

/** `settings` has the words for the place where this install keeps each setting for good. */
function profile(name: string, distribution, network, { sources, unconfirmed = [], settings }) {
  return {
    name,
    podMtu: 1450,
    blockBits: 24,
    ...distribution,
    ...network,
    ...(network.replacesProxy && { proxy: undefined }),
    traits: [...distribution.traits, ...network.traits],
    sources: [...distribution.sources, ...sources],
    unconfirmed: [...distribution.unconfirmed, ...unconfirmed],
    settings,
  };
}

const installation = {
  mtu: /Installation.*mtu/is,
  address: /nodeAddressAutodetectionV4/,
  offload: /ChecksumOffloadBroken/,
};
const udev = /udev/;

export const profiles = [
  profile("Kubespray, Calico", kubespray, kubesprayCalico, {
    sources: [`${KUBESPRAY}/calico/, calico_defaults/`],
    settings: {
      mtu: /calico_(veth_)?mtu/,
      address: /calico_ip_auto_method/,
      offload: /ChecksumOffloadBroken/,
    },
  }),
  profile(
    "Kubespray, Flannel",
    kubespray,
    flannel({
      agent: "kube-system/kube-flannel",
      labels: { app: "flannel" },
      backend: { VNI: 1, Port: 8472, DirectRouting: false },
      idle: ["arm64", "arm", "ppc64le", "s390x"].map((arch) => `kube-system/kube-flannel-ds-${arch}`),
    }),
    {
      sources: [`${KUBESPRAY}/flannel/`, FLANNEL],
      settings: { mtu: /net-conf\.json|NIC/, address: /flannel_interface/, offload: udev },
    },
  ),
  profile("Kubespray, Cilium", kubespray, cilium("cilium", { ipam: "cluster-pool", exclusive: true }), {
    sources: [`${KUBESPRAY}/cilium/`, CILIUM],
    unconfirmed: CILIUM_GUESSES,
    settings: { mtu: /cilium_mtu/, offload: /cilium_vxlan/ },
  }),
  profile(
    "kubeadm, Flannel",
    kubeadm,
    flannel({ agent: "kube-flannel/kube-flannel-ds", labels: { app: "flannel" } }),
    {
      sources: [FLANNEL],
      settings: { mtu: /net-conf\.json|NIC/, address: /FLANNELD_IFACE/, offload: udev },
    },
  ),
  profile("Tigera operator, iptables", kubeadm, operatorCalico("ipip"), {
    sources: [OPERATOR],
    settings: installation,
  }),
  profile("Tigera operator, eBPF", kubeadm, operatorCalico("bpf"), {
    sources: [OPERATOR],
    unconfirmed: ["The routes and neighbour entries of the flow-based device, and that it holds no address."],
    settings: installation,
  }),
  profile("RKE2, Canal", rke2, rke2Canal, {
    sources: ["rancher/rke2-charts packages/rke2-canal/charts/", FLANNEL],
    unconfirmed: ["The IP pool that calico-node makes by itself."],
    settings: {
      mtu: /HelmChartConfig.*vethuMTU/s,
      address: /flannel\.iface.*HelmChartConfig/,
      offload: udev,
    },
  }),
  profile(
    "RKE2, Calico",
    rke2,
    operatorCalico("vxlan", {
      marks: helm("rke2-calico"),
      felix: { featureDetectOverride: "ChecksumOffloadBroken=true" },
    }),
    {
      sources: ["rancher/rke2-charts packages/rke2-calico/", OPERATOR],
      settings: { mtu: /rke2-calico.*mtu/is, address: /rke2-calico.*nodeAddressAutodetectionV4/s },
    },
  ),
  profile("RKE2, Cilium", rke2, cilium("rke2-cilium", { ipam: "kubernetes", exclusive: false }), {
    sources: ["rancher/rke2-charts packages/rke2-cilium/", CILIUM],
    unconfirmed: CILIUM_GUESSES,
    settings: { mtu: /rke2-cilium.*MTU/s, offload: /cilium_vxlan/ },
  }),
  profile("k3s", k3s, flannel(), {
    sources: ["k3s-io/k3s pkg/agent/flannel/setup.go, setup_linux.go", FLANNEL],
    settings: { mtu: /flannel-conf|NIC/, address: /flannel-iface/, offload: udev },
  }),
  profile("TKG, Antrea", tkg, antrea({ labels: { "kapp.k14s.io/app": "1700000000000000000" } }), {
    sources: ["antrea-io/antrea build/yamls/antrea.yml"],
    unconfirmed: [
      "Its devices follow output that users of Open vSwitch have published. Its routes were not read.",
    ],
    settings: { mtu: /defaultMTU/, offload: /disableTXChecksumOffload/ },
  }),
  profile(
    "Talos, Flannel",
    talos,
    // Not Flannel's usual port.
    flannel({
      agent: "kube-system/kube-flannel",
      labels: { "k8s-app": "flannel" },
      port: 4789,
      backend: { Port: 4789 },
    }),
    {
      sources: [FLANNEL],
      settings: {
        mtu: /machineconfig/,
        address: /machineconfig.*--iface/,
        offload: /EthernetConfig/,
      },
    },
  ),
];
