// The objects of a Calico install, cut down from its manifests. The calico-node pods only sleep.
import { minimalCrd, vendorCrds } from "../../harness/crds.ts";
import { agentDaemonSet } from "../../harness/daemon-set.ts";
import { accountWithRules } from "../../harness/rbac.ts";

const group = "crd.projectcalico.org";
const kinds =
  "BGPConfiguration BlockAffinity ClusterInformation FelixConfiguration IPAMBlock IPAMHandle IPPool";

export const calicoApi = `/apis/${group}/v1`;

export type Encapsulation = "vxlan" | "ipip";

export const calicoImage = (version: string) => `docker.io/calico/node:${version}`;

export const calicoCrds = () =>
  vendorCrds("calico-v3.32.1", group) ?? kinds.split(" ").map((kind) => minimalCrd(group, "v1", kind));

export const calicoObject = (kind: string, name: string, spec: object) => ({
  apiVersion: `${group}/v1`,
  kind,
  metadata: { name },
  spec,
});

/** The fields of an IPPool that choose its tunnel. */
export const poolModes = (encapsulation: Encapsulation) => ({
  vxlanMode: encapsulation === "vxlan" ? "Always" : "Never",
  ipipMode: encapsulation === "ipip" ? "Always" : "Never",
});

export const calicoConfigMap = (encapsulation: Encapsulation) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "calico-config", namespace: "kube-system" },
  data: { calico_backend: encapsulation === "vxlan" ? "vxlan" : "bird", veth_mtu: "0" },
});

export const calicoRbac = () =>
  accountWithRules("calico-node", "kube-system", [
    { apiGroups: [group], resources: ["*"], verbs: ["get", "list", "watch", "create", "update", "delete"] },
    { apiGroups: [""], resources: ["nodes", "pods", "namespaces"], verbs: ["get", "list", "watch"] },
    { apiGroups: [""], resources: ["nodes/status"], verbs: ["patch", "update"] },
  ]);

export function calicoDaemonSet(version: string, env: Record<string, string> = {}) {
  const fromConfig = (name: string, key: string) => ({
    name,
    valueFrom: { configMapKeyRef: { name: "calico-config", key } },
  });
  const values = { DATASTORE_TYPE: "kubernetes", CLUSTER_TYPE: "k8s,bgp", IP: "autodetect", ...env };
  return agentDaemonSet({
    name: "calico-node",
    pod: { serviceAccountName: "calico-node" },
    hostPaths: {
      "/host/opt/cni/bin": "/opt/cni/bin",
      "/host/etc/cni/net.d": "/etc/cni/net.d",
      "/var/lib/calico": "/var/lib/calico",
    },
    container: {
      image: calicoImage(version),
      env: [
        ...Object.entries(values).map(([name, value]) => ({ name, value })),
        { name: "NODENAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
        fromConfig("CALICO_NETWORKING_BACKEND", "calico_backend"),
        fromConfig("FELIX_VXLANMTU", "veth_mtu"),
        fromConfig("FELIX_IPINIPMTU", "veth_mtu"),
      ],
    },
  });
}
