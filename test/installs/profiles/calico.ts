// Simulations of Calico, as Kubespray and the Tigera operator install it.
import { configMap, daemonSet, env, held, link, object, volumes, vxlanPeers } from "./parts.ts";

const GROUP = "crd.projectcalico.org";
const KINDS =
  "bgpconfigurations blockaffinities clusterinformations felixconfigurations ipamblocks ipamhandles ippools";
const RBAC = "rbac.authorization.k8s.io/v1";

export const calicoObject = (kind: string, name: string, spec: object) =>
  object(`${GROUP}/v1`, kind, name, { spec });

/** The kinds, rights and settings of every Calico that keeps its data in Kubernetes. */
export function calicoApi(account: string, clusterType: string, pool, felix: object) {
  const [namespace, name] = account.split("/");
  const { name: poolName = "default-ipv4-ippool", ...spec } = pool;
  return [
    ...KINDS.split(" ").map((plural) =>
      object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.${GROUP}`),
    ),
    object("v1", "ServiceAccount", account),
    object(RBAC, "ClusterRole", name, {
      rules: [{ apiGroups: [GROUP], resources: KINDS.split(" "), verbs: ["get", "list"] }],
    }),
    object(RBAC, "ClusterRoleBinding", name, {
      roleRef: { kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    }),
    calicoObject("IPPool", poolName, {
      blockSize: 26,
      ipipMode: "Never",
      vxlanMode: "Never",
      natOutgoing: true,
      ...spec,
    }),
    calicoObject("FelixConfiguration", "default", felix),
    calicoObject("ClusterInformation", "default", {
      calicoVersion: "v3.32.1",
      clusterType,
      datastoreReady: true,
    }),
  ];
}

function dataplane(mode: "ipip" | "vxlan" | "bpf") {
  const device = mode === "ipip" ? "tunl0" : "vxlan.calico";
  return {
    tunnel: { device, port: mode === "ipip" ? undefined : 4789, peersInKernel: mode === "vxlan" },
    podMtu: mode === "ipip" ? 1480 : 1450,
    blockBits: 26,
    forwards: mode === "bpf" ? "eBPF" : "kernel",
    replacesProxy: mode === "bpf",
    bgp: mode === "ipip",
    ipam: "calico-ipam",
    config: { file: "10-calico.conflist", name: "k8s-pod-network", type: "calico" },
    tokenFile: "calico-kubeconfig",
    publishes: (address: string) => ({ "projectcalico.org/IPv4Address": `${address}/24` }),
    annotations: (host) => ({
      [`projectcalico.org/IPv4${mode === "ipip" ? "IPIP" : "VXLAN"}TunnelAddr`]: host.at(0),
    }),
    tables(host, peers) {
      const data =
        mode === "bpf" ? { external: true, id: 0 } : { id: 4096, local: host.address, link: "eth0" };
      const remote =
        mode === "ipip"
          ? {
              route: peers.map(({ block, address }) => ({
                dst: block,
                gateway: address,
                dev: device,
                protocol: "bird",
              })),
            }
          : vxlanPeers(device, peers, (peer) => peer.at(0));
      return {
        ...remote,
        link: [
          mode === "ipip"
            ? link(device, "ipip", 1480, { address: "0.0.0.0" })
            : link(device, "vxlan", 1450, { address: host.tunnelMac }, { ...data, port: 4789 }),
          link("cali5e1", "veth", 1450, { address: "ee:ee:ee:ee:ee:ee" }),
        ],
        addr: mode === "bpf" ? [] : [held(device, `${host.at(0)}/32`)],
        route: [
          ...remote.route,
          { type: "blackhole", dst: host.block },
          { dst: host.podAddress, dev: "cali5e1" },
        ],
      };
    },
  };
}

const affinities = (hosts) =>
  hosts.map(({ name, block }) =>
    calicoObject("BlockAffinity", `${name}-${block.replace(/[./]/g, "-")}`, {
      node: name,
      cidr: block,
      state: "confirmed",
      deleted: "false",
    }),
  );

function agentSet(id: string, variables: object, marks = {}) {
  const containers = [
    {
      name: "calico-node",
      image: "quay.io/calico/node:v3.32.1",
      env: env({ DATASTORE_TYPE: "kubernetes", IP: "autodetect", ...variables }),
    },
  ];
  const pod = {
    serviceAccountName: "calico-node",
    initContainers: [{ name: "install-cni", env: env({ CNI_CONF_NAME: "10-calico.conflist" }) }],
    containers,
    volumes: volumes("/var/run/calico", "/var/lib/calico", "/etc/cni/net.d", "/opt/cni/bin"),
  };
  return daemonSet(id, { "k8s-app": "calico-node" }, pod, marks);
}

export const kubesprayCalico = {
  ...dataplane("vxlan"),
  traits: ["Calico"],
  agent: "kube-system/calico-node",
  files: ["/usr/local/bin/calicoctl", "/usr/local/bin/calicoctl.sh"],
  objects: ({ podRange, hosts }) => [
    ...calicoApi(
      "kube-system/calico-node",
      "k8s,bgp,kubeadm,kdd",
      { name: "default-pool", cidr: podRange, vxlanMode: "Always" },
      { ipipEnabled: false, vxlanEnabled: true, bpfEnabled: false },
    ),
    ...affinities(hosts),
    configMap("kube-system/calico-config", { cluster_type: "kubespray", calico_backend: "vxlan" }),
    // It sets no MTU variable unless calico_mtu is given.
    agentSet("kube-system/calico-node", {
      CALICO_NETWORKING_BACKEND: ["calico-config", "calico_backend"],
      CLUSTER_TYPE: "k8s,bgp",
      IP_AUTODETECTION_METHOD: "can-reach=$(NODEIP)",
    }),
  ],
};

/** `marks` are those of whatever made the Installation. */
export function operatorCalico(mode: "ipip" | "vxlan" | "bpf", { marks = {}, felix = {} } = {}) {
  const bgp = mode === "ipip";
  const clusterType = `k8s,operator${bgp ? ",bgp" : ""}`;
  const owner = {
    apiVersion: "operator.tigera.io/v1",
    kind: "Installation",
    name: "default",
    uid: "installation",
  };
  return {
    ...dataplane(mode),
    traits: ["Calico", "Tigera operator"],
    agent: "calico-system/calico-node",
    offloadOff: "featureDetectOverride" in felix,
    objects({ podRange: cidr, hosts }) {
      const calicoNetwork = {
        bgp: bgp ? "Enabled" : "Disabled",
        linuxDataplane: mode === "bpf" ? "BPF" : "Iptables",
        ipPools: [{ cidr, blockSize: 26, encapsulation: bgp ? "IPIP" : "VXLAN" }],
        nodeAddressAutodetectionV4: { firstFound: true },
      };
      const conditions = Object.entries({ Available: "True", Progressing: "False", Degraded: "False" }).map(
        ([type, status]) => ({ type, status }),
      );
      const variables = {
        CLUSTER_TYPE: clusterType,
        CALICO_NETWORKING_BACKEND: bgp ? "bird" : "vxlan",
        NO_DEFAULT_POOLS: "true",
        IP_AUTODETECTION_METHOD: "first-found",
      };
      return [
        ...calicoApi(
          "calico-system/calico-node",
          `${clusterType},kdd,typha`,
          { cidr, [bgp ? "ipipMode" : "vxlanMode"]: "Always" },
          { bpfEnabled: mode === "bpf", ...felix },
        ),
        ...affinities(hosts),
        object(
          owner.apiVersion,
          "Installation",
          "default",
          { spec: { calicoNetwork } },
          { ...marks, uid: owner.uid },
        ),
        object(owner.apiVersion, "TigeraStatus", "calico", { status: { conditions } }),
        agentSet("calico-system/calico-node", variables, {
          ownerReferences: [{ ...owner, controller: true }],
        }),
      ];
    },
  };
}
