import { toolboxImage } from "../harness/image.ts";
import type { Lab } from "../harness/lab.ts";
import { echoPort, type LabPod, startPod } from "../harness/pods.ts";
import { sh, until } from "../harness/process.ts";

export type Workloads = Awaited<ReturnType<typeof startWorkloads>>;

const message = `${"x".repeat(7999)}\n`;

/** Whether 8 kB come back over TCP, which takes full-size packets in both directions. */
export async function transfers(from: LabPod, address: string) {
  const target = `TCP:${address}:${echoPort},connect-timeout=2,readbytes=${message.length},shut-none`;
  return (
    (await from.attempt(["socat", "-t", "2", "-T", "2", "-", target], { input: message })).stdout === message
  );
}

/** An echo pod on every node, and checks of real traffic that owe nothing to the product. */
export async function startWorkloads(lab: Lab) {
  // The lab's bridge is a plain switch, whose frames no IP rule of the sandbox should see.
  await sh("sysctl -qw net.bridge.bridge-nf-call-iptables=0");
  await lab.onEveryNode((node) =>
    node.sh(`
      # A veth would pass a whole burst of TCP as one frame, whatever the MTU.
      ethtool -K ${node.nic} tso off tx-udp_tnl-segmentation off tx-udp_tnl-csum-segmentation off >/dev/null
      iptables -t nat -A POSTROUTING -s ${lab.podCidr} -d ${lab.address} -j MASQUERADE`),
  );
  const pods = await Promise.all(
    lab.nodes.map(({ name }) => startPod(lab, name, { labels: { app: "echo", node: name } })),
  );
  let serial = 0;

  async function flows() {
    const pairs = pods.flatMap((from, index) =>
      pods.slice(index + 1).map((to) => transfers(from, to.address)),
    );
    return (await Promise.all(pairs)).every(Boolean);
  }

  /** Whether a new pod gets an address of that node's block. It is deleted again. */
  async function newPodStarts(node: string) {
    const name = `new-${++serial}`;
    const path = `/api/v1/namespaces/default/pods/${name}`;
    await lab.kube.create(idlePod(name, node));
    const address = await until(`${name} to start or be refused`, async () => {
      const refusals = `/api/v1/namespaces/default/events?fieldSelector=involvedObject.name%3D${name},reason%3DFailedCreatePodSandBox`;
      return (
        (await lab.kube.get(path)).status.podIP ?? ((await lab.kube.list(refusals)).length > 0 && "none")
      );
    });
    await lab.kube.delete(path);
    return address.startsWith(lab.node(node).podBlock.replace("0/26", ""));
  }

  await until("pod traffic to flow", flows);
  return { pods, flows, newPodStarts, podOn: (node: string) => pods.find((pod) => pod.node === node) };
}

export const idlePod = (name: string, nodeName: string) => ({
  apiVersion: "v1",
  kind: "Pod",
  metadata: { name, labels: { app: "idle" } },
  spec: {
    nodeName,
    automountServiceAccountToken: false,
    terminationGracePeriodSeconds: 0,
    containers: [{ name: "main", image: toolboxImage }],
  },
});

/** Second readings come sooner than by default, since nothing in the lab mends itself. */
export function networkConfig(more = {}) {
  const quick = `tunnel-device-drift tunnel-peer-drift network-manager-takeover conntrack-full ipam-leaked
    kube-proxy-down coredns-down nodelocaldns-down`.split(/\s+/);
  return {
    policy: {
      playbooks: { ...Object.fromEntries(quick.map((name) => [name, { settle: "500ms" }])), ...more },
    },
  };
}

/** Takes away what a repair has added to a DaemonSet's template. */
export async function restoreTemplate(lab: Lab, name: string, variable: string) {
  const path = `/apis/apps/v1/namespaces/kube-system/daemonsets/${name}`;
  const { env = [] } = (await lab.kube.get(path)).spec.template.spec.containers[0];
  const index = env.findIndex((one) => one.name === variable);
  if (index >= 0)
    await lab.kube.patch(
      path,
      [{ op: "remove", path: `/spec/template/spec/containers/0/env/${index}` }],
      "json",
    );
}

/** Deletes the kube-system pods with this `k8s-app` label, on one node or on all. */
export function deletePods(lab: Lab, app: string, node?: string) {
  const onNode = node ? `&fieldSelector=spec.nodeName%3D${node}` : "";
  return lab.kube.delete(`/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D${app}${onNode}`);
}
