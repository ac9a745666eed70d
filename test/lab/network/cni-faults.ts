import { until } from "../harness/process.ts";
import { flannelConflist } from "../stand-ins/flannel.ts";
import { fault } from "./fault.ts";
import { idlePod } from "./world.ts";

const refusesPods = (cause: string, node: string, parts) =>
  fault(cause, { works: (world) => world.newPodStarts(node), ...parts });

const ASIDE = "/var/lib/kubemend";

function leftover(node: string, file: string, plugin: object) {
  const path = `/etc/cni/net.d/${file}`;
  return refusesPods("leftover-cni-config", node, {
    ends: "repaired",
    inject: ({ lab }) =>
      lab
        .node(node)
        .write(path, JSON.stringify({ name: "old", cniVersion: "0.3.1", plugins: [plugin] }, null, 2)),
    heal: ({ lab }) => lab.node(node).sh(`rm -rf ${path} ${ASIDE}; ip link del old0 2>/dev/null || true`),
  });
}

export const leftoverWithoutPlugin = (node: string) => ({
  ...leftover(node, "05-cilium.conflist", { type: "cilium-cni" }),
  undoBreaksIt: true,
});

/** Pods start, with addresses that no other node has a route to. */
export const leftoverThatWorks = (node: string) =>
  leftover(node, "00-containerd-net.conflist", {
    type: "bridge",
    bridge: "old0",
    isDefaultGateway: true,
    ipam: { type: "host-local", subnet: "198.18.251.0/24" },
  });

/** Fills the real host-local folder with the leases of sandboxes that never were. */
export const leakedLeases = (node: string, network: string) =>
  refusesPods("ipam-leaked", node, {
    ends: "repaired",
    async inject({ lab }) {
      await onlyRunningPodsHoldLeases(lab, node, network);
      await lab.node(node).sh(`
        cd /var/lib/cni/networks/${network}
        for host in $(seq 2 62); do
          file=${lab.node(node).podBlock.replace("0/26", "")}$host
          [ -e $file ] || { printf 'dead%060d\\r\\neth0' $host >$file; touch -d '2 days ago' $file; }
        done`);
    },
    heal: ({ lab }) =>
      lab
        .node(node)
        .sh(`rm -rf ${ASIDE}; grep -ls '^dead0000' /var/lib/cni/networks/${network}/* | xargs rm -f`),
  });

/** The pods of the case before may still be giving their addresses back. */
function onlyRunningPodsHoldLeases(lab, node: string, network: string) {
  return until(`${node} to release old addresses`, async () => {
    const pods = await lab.kube.list(`/api/v1/pods?fieldSelector=spec.nodeName%3D${node}`);
    const leases = (await lab.node(node).sh(`ls /var/lib/cni/networks/${network}`))
      .split("\n")
      .filter((name) => name.startsWith("198."));
    return leases.every((address) => pods.some(({ status }) => status.podIP === address));
  });
}

/** A range of two addresses, and two pods to take them. */
export const fullRange = (node: string) => {
  const conflist = "/etc/cni/net.d/10-flannel.conflist";
  const idle = "/api/v1/namespaces/default/pods?labelSelector=app%3Didle";
  return refusesPods("ipam-exhausted", node, {
    async inject({ lab }) {
      await onlyRunningPodsHoldLeases(lab, node, "cbr0");
      const pods = await lab.kube.list("/api/v1/pods");
      const address = (host: number) => lab.node(node).podBlock.replace("0/26", String(host));
      const isFree = (host: number) => !pods.some(({ status }) => status.podIP === address(host));
      const first = [61, 59, 57, 55].find((host) => isFree(host) && isFree(host + 1));
      await lab
        .node(node)
        .write(
          conflist,
          flannelConflist(lab.node(node), { rangeStart: address(first), rangeEnd: address(first + 1) }),
        );
      for (const name of ["filler-1", "filler-2"]) await lab.kube.create(idlePod(name, node));
      await until("the range to fill", async () =>
        (await lab.kube.list(idle)).every(({ status }) => status.podIP),
      );
    },
    async heal({ lab }) {
      await lab.node(node).write(conflist, flannelConflist(lab.node(node)));
      await lab.kube.delete(idle);
    },
  });
};

/** Goes in front of the stand-in plugin. Like Calico's, it asks the real API server with the token in its kubeconfig. */
export const tokenCheck = (url: string) => `#!/bin/sh
if [ "$CNI_COMMAND" = ADD ]; then
  token=$(grep -Eo 'eyJ[A-Za-z0-9_-]+\\.[A-Za-z0-9_-]+\\.[A-Za-z0-9_-]+' /etc/cni/net.d/calico-kubeconfig)
  status=$(curl -sk -o /dev/null -w '%{http_code}' -H "Authorization: Bearer $token" \\
    ${url}/apis/crd.projectcalico.org/v1/clusterinformations/default)
  if [ "$status" = 401 ]; then
    echo '{"cniVersion":"0.3.1","code":999,"msg":"error getting ClusterInformation: connection is unauthorized: Unauthorized"}'
    exit 1
  fi
fi
exec /opt/cni/bin/calico-ptp
`;

/** A real token that is bound to a Secret, which is then deleted. */
export const revokedToken = (node: string) => {
  const kubeconfig = "/etc/cni/net.d/calico-kubeconfig";
  return refusesPods("cni-token-expired", node, {
    ends: "repaired",
    async inject({ lab }) {
      const secret = {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { name: "token-anchor", namespace: "kube-system" },
      };
      await lab.kube.create(secret);
      const { status } = await lab.kube.post(
        "/api/v1/namespaces/kube-system/serviceaccounts/calico-node/token",
        {
          spec: { boundObjectRef: { apiVersion: "v1", kind: "Secret", name: "token-anchor" } },
        },
      );
      await lab.kube.delete("/api/v1/namespaces/kube-system/secrets/token-anchor");
      await lab.node(node).sh(`cp -p ${kubeconfig} /run/good-kubeconfig`);
      await lab
        .node(node)
        .write(kubeconfig, `users:\n- name: calico\n  user:\n    token: "${status.token}"\n`, "600");
      await lab.node(node).sh(`touch -d '25 hours ago' ${kubeconfig}`);
    },
    heal: ({ lab }) => lab.node(node).sh(`mv /run/good-kubeconfig ${kubeconfig}`),
  });
};
