import { type Advice, code } from "../../../shared/domain/advice.ts";
import { fixIn } from "../../../shared/domain/fix.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import type { Distribution, SettingAdvice } from "../lib/adapters.ts";
import { kubeadmLayout } from "./control-planes.ts";
import { withSystemd } from "./systemd.ts";

const RUNTIME_UNITS: Record<string, string> = { containerd: "containerd", "cri-o": "crio", docker: "docker" };

const kubespray = (advice: string): Advice => [`With Kubespray, ${advice}.`];
const sysctlFile = kubespray("the file is the one in sysctl_file_path");

function turnOn(name: string): SettingAdvice {
  return {
    advice: kubespray(`set ${name}: true`),
    fix: () => fixIn({ kind: "kubespray" }, { path: [name], value: true }),
  };
}

/** A network plugin's variable, which gets the plan's value. So does one that would override it. */
function variable(
  plugin: string,
  name: string,
  more: { add?: "pair"; overriddenBy?: string } = {},
): SettingAdvice {
  const { add, overriddenBy } = more;
  const settings = [
    { path: [name], ...(add && { add }) },
    ...(overriddenBy ? [{ path: [overriddenBy], ifSet: true }] : []),
  ];
  return {
    advice: kubespray(`set ${name}`),
    fix: (value) =>
      value === undefined
        ? []
        : fixIn({ kind: "kubespray", plugin }, ...settings.map((one) => ({ ...one, value }))),
  };
}

/** Also Kubespray and Cluster API, which run kubeadm, and any node that no other adapter knows. */
export const kubeadm: Distribution = {
  name: "kubeadm",
  matches: () => true,
  units: ({ status }) => ({
    kubelet: "kubelet",
    runtime: RUNTIME_UNITS[status.nodeInfo.containerRuntimeVersion?.split(":")[0] ?? ""],
  }),
  onHost: { folder: "/var/lib/kubelet", units: ["containerd", "kubelet"] },
  kubespray: true,
  cniConfigFolder: () => "/etc/cni/net.d",
  ...withSystemd(["crictl"]),
  controlPlane: kubeadmLayout,
  renewKubeletCertificate: (node) => [
    "On a control-plane node, run:",
    code(
      `kubeadm kubeconfig user --org system:nodes --client-name ${shellWord(`system:node:${node}`)} > kubelet.conf`,
    ),
    `On ${node}, move /etc/kubernetes/kubelet.conf and /var/lib/kubelet/pki/kubelet-client* aside, put the new file in place of the first, and run:`,
    code("systemctl restart kubelet"),
    "Once /var/lib/kubelet/pki/kubelet-client-current.pem is back, point client-certificate and client-key in kubelet.conf at it.",
  ],
  fixes: {
    "bridge-nf-off": sysctlFile,
    "calico-ipip": kubespray(
      "VXLAN takes calico_ipip_mode: Never and calico_vxlan_mode: Always. Keep calico_network_backend: bird if anything needs BGP",
    ),
    "checksum-offload/Calico": variable("calico", "calico_feature_detect_override", { add: "pair" }),
    "clock-skew": turnOn("ntp_enabled"),
    "conntrack-full": kubespray("set kube_proxy_conntrack_max_per_core"),
    "csr-pending:serving": turnOn("kubelet_csr_approver_enabled"),
    "dns-loop": kubespray("set upstream_dns_servers"),
    "ip-forward-off": sysctlFile,
    "ipam-exhausted": kubespray("set kube_pods_subnet and kube_network_node_prefix"),
    "mtu-too-large/Calico": variable("calico", "calico_mtu", { overriddenBy: "calico_veth_mtu" }),
    "mtu-too-large/Cilium": variable("cilium", "cilium_mtu"),
    "network-manager-takeover": ["Kubespray writes such a file for NetworkManager."],
    "nodelocaldns-down": kubespray("set nodelocaldns_memory_limit"),
    "wrong-interface/Calico": variable("calico", "calico_ip_auto_method"),
    "wrong-interface/Canal": kubespray("set flannel_interface"),
    "wrong-interface/Flannel": kubespray("set flannel_interface"),
  },
};

/** For a cluster that Kubespray is known not to have built. */
export const withoutKubespray: Distribution = { ...kubeadm, kubespray: false, fixes: {} };
