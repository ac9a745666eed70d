// What the install-cni container and calico-node's start-up leave on a node and in the API.
import { kubeconfigText } from "../../harness/kube.ts";
import type { Lab } from "../../harness/lab.ts";
import { hostLocal, type LabNode } from "../../harness/node.ts";
import { calicoObject } from "./objects.ts";

// The real ptp plugin does the work. It would also switch forwarding on for the whole node, which Calico's
// plugin never does, so it is shown a file in place of that setting.
const plugin = `#!/bin/sh
exec unshare --mount sh -ec '
  mount --bind /opt/cni/forwarding /proc/sys/net/ipv4/ip_forward
  exec /usr/lib/cni/ptp'
`;

export async function installCni(lab: Lab, node: LabNode, mtu: number) {
  const ipam = hostLocal(node);
  const kubernetes = { kubeconfig: "/etc/cni/net.d/calico-kubeconfig" };
  const conflist = {
    name: "k8s-pod-network",
    cniVersion: "0.3.1",
    plugins: [{ type: "calico", mtu, ipam, kubernetes }],
  };
  const { status } = await lab.kube.post("/api/v1/namespaces/kube-system/serviceaccounts/calico-node/token", {
    spec: { expirationSeconds: 86_400 },
  });
  await node.write("/opt/cni/forwarding", "1\n");
  await node.write("/opt/cni/bin/calico", plugin, "755");
  await node.write(
    kubernetes.kubeconfig,
    kubeconfigText(lab.url, lab.ca.cert, { token: status.token }),
    "600",
  );
  await node.write("/etc/cni/net.d/10-calico.conflist", JSON.stringify(conflist));
  await node.write("/var/lib/calico/nodename", node.name);
}

export async function register(lab: Lab, node: LabNode, { address, version }) {
  const information = { calicoVersion: version, clusterType: "k8s,bgp,kdd", datastoreReady: true };
  await lab.kube.apply(
    calicoObject("ClusterInformation", "default", { ...information, clusterGUID: lab.name }),
  );
  for (const cidr of node.podBlocks) {
    const affinity = { cidr, node: node.name, state: "confirmed", deleted: "false" };
    await lab.kube.apply(
      calicoObject("BlockAffinity", `${node.name}-${cidr.replace(/[.:/]/g, "-")}`, affinity),
    );
  }
  const annotations = {
    "projectcalico.org/IPv4Address": `${address}/24`,
    "projectcalico.org/IPv6Address": node.address6 && `${node.address6}/64`,
  };
  const networkUp = { type: "NetworkUnavailable", status: "False", reason: "CalicoIsUp" };
  await lab.kube.patch(
    `/api/v1/nodes/${node.name}/status`,
    {
      metadata: { annotations },
      status: { conditions: [networkUp] },
    },
    "strategic-merge",
  );
}
