// Simulations: what each distribution puts on a node and into the API, apart from its CNI. They are written from the
// vendors' files named in `sources`, and never from kubemend's adapters, so that the two do not share a mistake.

export const helm = (release: string, namespace = "kube-system") => ({
  labels: { "app.kubernetes.io/managed-by": "Helm" },
  annotations: { "meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace },
});

export const kubeadm = {
  sources: [],
  unconfirmed: ["kubeadm's paths, units and add-ons were not read from its source."],
  traits: ["kubeadm", "shell", "own units", "bare crictl", "/etc/cni"],
  nodeInfo: { kubeletVersion: "v1.34.1", osImage: "Ubuntu 24.04.3 LTS" },
  runtime: "containerd://2.1.4",
  nodeMarks: (_server: boolean) => ({}),
  /** The first two bytes of the pod range, and the third of the first node's. */
  pods: ["10.244", 0, "10.244.0.0/16"],
  services: "10.96.0",
  cniFolder: "/etc/cni/net.d",
  cniPrograms: "/opt/cni/bin",
  units: (_server: boolean) => ({ kubelet: "kubelet", runtime: "containerd" }),
  /** The ways to run it that reach the runtime. The first is the one that the vendor documents. */
  crictl: ["crictl"],
  kubeconfig: ["/etc/kubernetes/kubelet.conf", "/var/lib/kubelet/pki/kubelet-client-current.pem"],
  proxy: { runs: "DaemonSet", mode: "iptables", listens: "0.0.0.0" },
  dns: { service: "kube-dns", host: 10, name: "coredns", replicas: 2, marks: {} },
  cache: undefined,
  /** The setting that gives the kubelet its resolv.conf. */
  resolvers: /resolvConf/,
};

export const kubespray = {
  ...kubeadm,
  sources: [
    "kubernetes-sigs/kubespray roles/kubespray_defaults/defaults/main/main.yml",
    "kubernetes-sigs/kubespray roles/kubernetes-apps/ansible/templates/",
  ],
  traits: [...kubeadm.traits, "Kubespray"],
  pods: ["10.233", 64, "10.233.64.0/18"],
  services: "10.233.0",
  crictl: ["crictl", "/usr/local/bin/crictl"],
  proxy: { ...kubeadm.proxy, mode: "ipvs" },
  dns: {
    ...kubeadm.dns,
    service: "coredns",
    host: 3,
    marks: { labels: { "addonmanager.kubernetes.io/mode": "Reconcile", "kubernetes.io/name": "coredns" } },
    configMarks: { labels: { "addonmanager.kubernetes.io/mode": "EnsureExists" } },
  },
  cache: "169.254.25.10",
  resolvers: /kube_resolv_conf|upstream_dns_servers/,
};

export const tkg = {
  ...kubeadm,
  unconfirmed: [
    ...kubeadm.unconfirmed,
    "TKG's ranges, version suffix and kapp labels: its source is not public.",
  ],
  traits: [...kubeadm.traits, "TKG"],
  nodeInfo: { kubeletVersion: "v1.28.7+vmware.1", osImage: "VMware Photon OS/Linux" },
  pods: ["100.96", 0, "100.96.0.0/11"],
  services: "100.64.0",
};

const rancher = (name: string) => ({
  nodeInfo: { ...kubeadm.nodeInfo, kubeletVersion: `v1.34.1+${name === "k3s" ? "k3s1" : "rke2r1"}` },
  runtime: "containerd://2.1.4-k3s2",
  pods: ["10.42", 0, "10.42.0.0/16"],
  services: "10.43.0",
  resolvers: /resolv-conf/,
  kubeconfig: ["kubelet.kubeconfig", "client-kubelet.crt"].map(
    (file) => `/var/lib/rancher/${name}/agent/${file}`,
  ),
  nodeMarks: (server: boolean) => ({
    labels: { "node.kubernetes.io/instance-type": name },
    annotations: { [`${name}.io/node-args`]: JSON.stringify([server ? "server" : "agent"]) },
  }),
});

export const rke2 = {
  ...kubeadm,
  ...rancher("rke2"),
  sources: [
    "rancher/rke2 bundle/lib/systemd/system/, pkg/podtemplate/podtemplate.go",
    "rancher/rke2-charts packages/rke2-coredns/",
    "k3s-io/k3s pkg/daemons/agent/agent_linux.go",
  ],
  unconfirmed: ["The name of the DNS Service, the Node's marks and the kubelet's certificate file."],
  traits: ["RKE2", "shell", "/etc/cni"],
  units: (server: boolean) => ({ kubelet: server ? "rke2-server" : "rke2-agent" }),
  crictl: ["/var/lib/rancher/rke2/bin/crictl --config /var/lib/rancher/rke2/agent/etc/crictl.yaml"],
  proxy: { runs: "static pod", mode: "iptables", listens: "127.0.0.1" },
  dns: {
    ...kubeadm.dns,
    service: "rke2-coredns-rke2-coredns",
    name: "rke2-coredns-rke2-coredns",
    marks: helm("rke2-coredns"),
  },
};

export const k3s = {
  ...kubeadm,
  ...rancher("k3s"),
  sources: ["k3s-io/k3s manifests/coredns.yaml, pkg/daemons/agent/agent_linux.go"],
  unconfirmed: ["The Node's marks, the add-on's annotation and the kubelet's certificate file."],
  // Its installer links crictl to k3s.
  traits: ["k3s", "shell", "bare crictl"],
  cniFolder: "/var/lib/rancher/k3s/agent/etc/cni/net.d",
  cniPrograms: "/var/lib/rancher/k3s/data/cni",
  units: (server: boolean) => ({ kubelet: server ? "k3s" : "k3s-agent" }),
  crictl: ["k3s crictl", "/usr/local/bin/k3s crictl", "crictl"],
  proxy: { runs: "in process", mode: "iptables", listens: "127.0.0.1" },
  dns: {
    ...kubeadm.dns,
    replicas: 1,
    marks: { annotations: { "objectset.rio.cattle.io/owner-name": "coredns" } },
  },
};

export const talos = {
  ...kubeadm,
  sources: [
    "siderolabs/talos pkg/machinery/constants/constants.go",
    "siderolabs/talos internal/app/machined/pkg/controllers/k8s/internal/k8stemplates/",
  ],
  unconfirmed: ["Which of a node's files a pod may read."],
  traits: ["Talos", "/etc/cni"],
  nodeInfo: { ...kubeadm.nodeInfo, osImage: "Talos (v1.11.2)" },
  // Services of machined. No command on the node reaches them.
  units: () => ({ kubelet: "kubelet", runtime: "cri" }),
  crictl: [],
  resolvers: /machineconfig/,
  kubeconfig: ["/etc/kubernetes/kubeconfig-kubelet", kubeadm.kubeconfig[1]],
  proxy: { ...kubeadm.proxy, mode: "nftables" },
};
