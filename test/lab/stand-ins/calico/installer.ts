// A stand-in for Kubespray's Calico role, which can be stopped after any part. Its calico-node is a real pod under
// its own ServiceAccount, and a shell script in that pod does the start-up. Pods are routed with no tunnel.
import { installCrds } from "../../harness/crds.ts";
import { agentDaemonSet } from "../../harness/daemon-set.ts";
import type { Host } from "../../harness/host.ts";
import type { Lab } from "../../harness/lab.ts";
import { calicoApi, calicoConfigMap, calicoCrds, calicoImage, calicoObject, calicoRbac } from "./objects.ts";

export const version = "v3.22.1";
export const wrapperPath = "/usr/local/bin/calicoctl.sh";

const wrapper = `#!/bin/sh
echo "Client Version:    ${version}"
if [ -f /var/lib/calico/nodename ]; then echo "Cluster Version:   ${version}"; exit 0; fi
echo 'Unable to retrieve Cluster Version or Type: resource does not exist: ClusterInformation(default) with error: clusterinformations.crd.projectcalico.org "default" not found' >&2
exit 1
`;

const plugin = `#!/bin/sh
if [ "$CNI_COMMAND" = ADD ] && [ ! -f /var/lib/calico/nodename ]; then
  echo '{"code":999,"msg":"stat /var/lib/calico/nodename: no such file or directory: check that the calico/node container is running and has mounted /var/lib/calico/"}'
  exit 1
fi
exec /usr/lib/cni/ptp
`;

const information = calicoObject("ClusterInformation", "default", {
  calicoVersion: version,
  clusterType: "kubespray",
  datastoreReady: true,
});

// When it is refused it stays up and never asks again. One that exited would race the test with its own restarts.
const startUp = String.raw`
account=/var/run/secrets/kubernetes.io/serviceaccount
block=$(echo "$NODES" | awk -v node="$NODENAME" '$1 == node { print $3 }')
printf %s "$PLUGIN" > /host/opt/cni/bin/calico; chmod 755 /host/opt/cni/bin/calico
echo "users: []" > /host/etc/cni/net.d/calico-kubeconfig
printf '{"name":"k8s-pod-network","cniVersion":"0.3.1","plugins":[{"type":"calico","ipam":{"type":"host-local","subnet":"%s","routes":[{"dst":"0.0.0.0/0"}]}}]}' "$block" > /host/etc/cni/net.d/10-calico.conflist

status=$(curl -s -o /dev/null -w '%{http_code}' --cacert $account/ca.crt -H "Authorization: Bearer $(cat $account/token)" \
  -H 'Content-Type: application/json' -d "$INFORMATION" "$API/clusterinformations")
case $status in 201|409) ;; *) echo "connection is unauthorized: $status"; exec sleep 3600;; esac

echo "$NODES" | while read -r name address peer; do [ "$name" = "$NODENAME" ] || ip route replace "$peer" via "$address"; done
printf %s "$NODENAME" > /var/lib/calico/nodename
touch /started; exec sleep 3600`;

function daemonSet(lab: Lab) {
  const values = {
    DATASTORE_TYPE: "kubernetes",
    CLUSTER_TYPE: "kubespray",
    API: lab.url + calicoApi,
    NODES: lab.nodes.map(({ name, address, podBlock }) => `${name} ${address} ${podBlock}`).join("\n"),
    PLUGIN: plugin,
    INFORMATION: JSON.stringify(information),
  };
  return agentDaemonSet({
    name: "calico-node",
    pod: { serviceAccountName: "calico-node", automountServiceAccountToken: true },
    hostPaths: {
      "/host/opt/cni/bin": "/opt/cni/bin",
      "/host/etc/cni/net.d": "/etc/cni/net.d",
      "/var/lib/calico": "/var/lib/calico",
    },
    container: {
      image: calicoImage(version),
      command: ["sh", "-c", startUp],
      readinessProbe: { exec: { command: ["test", "-f", "/started"] }, periodSeconds: 1 },
      env: [
        ...Object.entries(values).map(([name, value]) => ({ name, value })),
        { name: "NODENAME", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
        {
          name: "CALICO_NETWORKING_BACKEND",
          valueFrom: { configMapKeyRef: { name: "calico-config", key: "calico_backend" } },
        },
      ],
    },
  });
}

/** The parts in Kubespray's order. Call as many of them as the installer got to. */
export function installer(lab: Lab) {
  const pool = calicoObject("IPPool", "default-pool", {
    cidr: lab.podCidr,
    ipipMode: "Never",
    vxlanMode: "Never",
  });
  const settings = [calicoObject("FelixConfiguration", "default", {}), pool];
  const workload = [calicoConfigMap("ipip"), daemonSet(lab)];
  const apply = async (objects) => {
    for (const object of objects) await lab.kube.apply(object);
  };
  return {
    tools: (hosts: Host[] = lab.nodes) =>
      Promise.all(hosts.map((host) => host.write(wrapperPath, wrapper, "755"))),
    crds: () => installCrds(lab, calicoCrds()),
    settings: () => apply(settings),
    async daemonSet() {
      await Promise.all(lab.nodes.map((node) => node.aliasToolbox(calicoImage(version))));
      await apply(workload);
    },
    rbac: () => apply(calicoRbac()),
    /** Every object of the install. */
    manifest: [...calicoCrds(), ...settings, ...workload, ...calicoRbac()],
  };
}

/** What RKE2 writes on its Nodes: `n1` is the server, and agents carry none of its flags. Null takes it away. */
export function annotateAsRke2(lab: Lab, serverArgs: string[] | null) {
  return Promise.all(
    lab.nodes.map(({ name }) => {
      const args =
        serverArgs &&
        JSON.stringify(name === "n1" ? ["server", ...serverArgs] : ["agent", "--token", "********"]);
      return lab.kube.patch(`/api/v1/nodes/${name}`, {
        metadata: { annotations: { "rke2.io/node-args": args } },
      });
    }),
  );
}
