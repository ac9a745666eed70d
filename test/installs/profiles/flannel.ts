// Simulations of Flannel, and of Canal, which puts Calico's plugin in front of it.
import { calicoApi } from "./calico.ts";
import { helm } from "./distributions.ts";
import { configMap, daemonSet, env, held, link, volumes, vxlanPeers } from "./parts.ts";

const PREFIX = "flannel.alpha.coreos.com";
const FLAGS = ["--ip-masq", "--kube-subnet-mgr"];
const netConf = (Network: string, backend = {}) =>
  JSON.stringify({ Network, Backend: { Type: "vxlan", ...backend } });

function overlay(port: number, bridged: boolean) {
  return {
    tunnel: { device: "flannel.1", port, peersInKernel: true },
    forwards: "kernel",
    bridged,
    ipam: "host-local",
    publishes: (address: string) => ({ [`${PREFIX}/public-ip`]: address }),
    annotations: (host) => ({
      [`${PREFIX}/backend-data`]: JSON.stringify({ VNI: 1, VtepMAC: host.tunnelMac }),
      [`${PREFIX}/backend-type`]: "vxlan",
      [`${PREFIX}/kube-subnet-manager`]: "true",
    }),
    tables(host, peers) {
      const remote = vxlanPeers("flannel.1", peers, (peer) => peer.at(0));
      const data = { id: 1, port, local: host.address, link: "eth0" };
      return {
        ...remote,
        link: [
          link("flannel.1", "vxlan", 1450, { address: host.tunnelMac }, data),
          bridged ? link("cni0", "bridge", 1450) : link("cali5e1", "veth", 1450),
        ],
        addr: [held("flannel.1", `${host.at(0)}/32`), ...(bridged ? [held("cni0", `${host.at(1)}/24`)] : [])],
        route: [
          ...remote.route,
          bridged ? { dst: host.block, dev: "cni0" } : { dst: host.podAddress, dev: "cali5e1" },
        ],
      };
    },
  };
}

/** Without `agent`, Flannel runs in the distribution's own process. */
export function flannel({ agent = undefined, labels = {}, port = 8472, backend = {}, idle = [] } = {}) {
  const namespace = agent?.split("/")[0];
  const pod = {
    serviceAccountName: "flannel",
    initContainers: [{ name: "install-cni" }],
    containers: [
      {
        name: "kube-flannel",
        image: "ghcr.io/flannel-io/flannel:v0.28.9",
        command: ["/opt/bin/flanneld"],
        args: FLAGS,
      },
    ],
    volumes: volumes("/run/flannel", "/etc/cni/net.d", "kube-flannel-cfg"),
  };
  const setOf = (id: string) => daemonSet(id, { tier: "node", ...labels }, pod);
  return {
    ...overlay(port, true),
    traits: ["Flannel"],
    agent,
    config: { file: "10-flannel.conflist", name: "cbr0", type: "flannel" },
    objects: ({ podRange }) =>
      agent
        ? [
            configMap(`${namespace}/kube-flannel-cfg`, { "net-conf.json": netConf(podRange, backend) }),
            setOf(agent),
          ]
        : [],
    idleSets: idle.map(setOf),
  };
}

const CONFIG = "rke2-canal-config";

export const rke2Canal = {
  ...overlay(8472, false),
  traits: ["Flannel", "Calico", "Canal"],
  agent: "kube-system/rke2-canal",
  config: { file: "10-canal.conflist", name: "k8s-pod-network", type: "calico" },
  tokenFile: "calico-kubeconfig",
  objects({ podRange }) {
    const calico = {
      DATASTORE_TYPE: "kubernetes",
      USE_POD_CIDR: "true",
      CALICO_NETWORKING_BACKEND: "none",
      CLUSTER_TYPE: "k8s,canal",
      IP_AUTODETECTION_METHOD: "first-found",
      IP: "none",
    };
    const pod = {
      serviceAccountName: "canal",
      initContainers: [
        {
          name: "install-cni",
          env: env({ CNI_CONF_NAME: "10-canal.conflist", CNI_MTU: [CONFIG, "veth_mtu"] }),
        },
      ],
      containers: [
        { name: "calico-node", image: "rancher/hardened-calico:v3.32.1-build20260819", env: env(calico) },
        {
          name: "kube-flannel",
          image: "rancher/hardened-flannel:v0.28.9-build20260819",
          args: FLAGS,
          env: env({
            FLANNELD_IFACE: [CONFIG, "canal_iface"],
            FLANNELD_IFACE_REGEX: [CONFIG, "canal_iface_regex"],
          }),
        },
      ],
      volumes: volumes("/var/run/calico", CONFIG, "/opt/cni/bin", "/etc/cni/net.d"),
    };
    const data = {
      canal_iface: "",
      canal_iface_regex: "",
      veth_mtu: "1450",
      "net-conf.json": netConf(podRange),
    };
    return [
      ...calicoApi("kube-system/canal", "k8s,canal,kdd", { cidr: podRange }, {}),
      configMap(`kube-system/${CONFIG}`, data, helm("rke2-canal")),
      daemonSet("kube-system/rke2-canal", { "k8s-app": "canal" }, pod, helm("rke2-canal")),
    ];
  },
};
