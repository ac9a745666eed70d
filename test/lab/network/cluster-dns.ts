// DNS as Kubespray sets it up, on the kubeadm lab. CoreDNS is kubeadm's own. The STAND-IN for nodelocaldns is a
// plain CoreDNS on the link-local address, with none of the real one's iptables rules.
import { join } from "node:path";
import { agentDaemonSet, deployed, rolledOut } from "../harness/daemon-set.ts";
import { isReady } from "../harness/kube.ts";
import type { Lab } from "../harness/lab.ts";
import { until } from "../harness/process.ts";
import { sandbox } from "../harness/sandbox.ts";

export const cacheAddress = "169.254.25.10";
export const corefilePath = "/api/v1/namespaces/kube-system/configmaps/coredns";

/** For `startKubeadmLab`. The domain is not the default, so that nothing passes by assuming that. */
export const dnsOptions = {
  networking: { dnsDomain: "lab.test" },
  kubeletConfig: { clusterDNS: [cacheAddress] },
};

const cache = (serviceAddress: string) => `
ip link add nodelocaldns type bridge 2>/dev/null
ip addr replace ${cacheAddress}/32 dev nodelocaldns
ip link set nodelocaldns up
printf '.:53 {\\n bind ${cacheAddress}\\n forward . ${serviceAddress} {\\n force_tcp\\n }\\n}\\n' >/tmp/Corefile
exec /node-cache -conf /tmp/Corefile`;

/** Puts CoreDNS's two pods on n1 and n2, and a cache on every node. */
export async function arrangeClusterDns(lab: Lab) {
  const address = lab.serviceCidr.replace("0/24", "10");
  const hostname = "kubernetes.io/hostname";
  const affinity = {
    nodeAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: {
        nodeSelectorTerms: [{ matchExpressions: [{ key: hostname, operator: "In", values: ["n1", "n2"] }] }],
      },
    },
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { labelSelector: { matchLabels: { "k8s-app": "kube-dns" } }, topologyKey: hostname },
      ],
    },
  };
  // The kubelet's probes would mend a hung pod within a minute, and race the test.
  const container = {
    name: "coredns",
    livenessProbe: null,
    readinessProbe: { periodSeconds: 1, failureThreshold: 3600 },
  };
  const pod = { affinity, terminationGracePeriodSeconds: 0, containers: [container] };
  await lab.kube.patch(
    "/apis/apps/v1/namespaces/kube-system/deployments/coredns",
    { spec: { strategy: { type: "Recreate", rollingUpdate: null }, template: { spec: pod } } },
    "strategic-merge",
  );
  await lab.kube.create(
    agentDaemonSet({
      name: "nodelocaldns",
      container: { command: ["sh", "-c", cache(address)] },
      hostPaths: { "/node-cache": join(sandbox.prefix, "bin/coredns") },
    }),
  );

  const pods = () => lab.kube.list("/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns");
  async function settled() {
    await rolledOut(lab, "nodelocaldns");
    await until("two CoreDNS pods to run", async () => {
      const found = await pods();
      return found.length === 2 && found.every((one) => isReady(one) && !one.metadata.deletionTimestamp);
    });
  }
  await deployed(lab, "coredns");
  await settled();
  return { address, pods, settled, corefile: (await lab.kube.get(corefilePath)).data.Corefile };
}
