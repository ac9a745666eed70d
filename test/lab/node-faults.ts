import { condition, isReady } from "./harness/kube.ts";
import { startKubeadmLab } from "./harness/kubeadm.ts";
import type { LabNode, NodeOptions } from "./harness/node.ts";
import { until } from "./harness/process.ts";
import { sshAccess } from "./harness/sshd.ts";
import { installCalico } from "./stand-ins/calico/install.ts";
import { runRke2AgentWithExpiredCertificate } from "./stand-ins/rke2-agent.ts";
import { skewClock } from "./stand-ins/skewed-clock.ts";

type World = Awaited<ReturnType<typeof startNodeLab>>;

interface NodeFault {
  cause: string;
  /** The node that it strikes, which joins for the purpose. */
  node: string;
  options?: NodeOptions;
  inject?(world: World, node: LabNode): Promise<unknown>;
  /** Whether the fault shows in the API. By default, as soon as `works` is false. */
  shows?(world: World, node: string): Promise<boolean>;
  /** Tries what the fault breaks, without kubemend. */
  works(world: World, node: string): Promise<boolean>;
  repaired?: boolean;
}

const CLOUD_TAINT = "node.cloudprovider.kubernetes.io/uninitialized";

const JOURNAL_ON_A_SMALL_DISK = `
mount -o remount,size=250M /var/lib/kubelet
mount --mkdir --bind "$(mktemp -d -p /var/lib/kubelet)" /var/log/journal
printf '%s\\n' [Journal] SystemMaxUse=1G SystemKeepFree=1M SystemMaxFileSize=8M Compress=no RateLimitBurst=0 \\
  >/etc/systemd/journald.conf.d/verbose.conf
systemctl restart systemd-journald
journalctl --flush`;

const FLOOD_THE_JOURNAL = `
while [ $(df --output=avail -m /var/lib/kubelet | tail -n 1) -gt 20 ]; do
  head -c 3M /dev/urandom | base64 -w 40000 | systemd-cat --priority debug
  journalctl --sync
done`;

/** Two healthy nodes under kubeadm, with Calico. Every node, now and later, has an sshd. */
export async function startNodeLab() {
  const lab = await startKubeadmLab({ nodes: 2 });
  const ssh = await sshAccess(lab);
  const [calico] = await Promise.all([installCalico(lab), lab.onEveryNode((node) => ssh.serveOn(node))]);
  return { lab, ssh, calico, setClockRight: undefined };
}

export const nodeLabConfig = ({ ssh }: World) => ({
  cluster: { nodeAccess: { ssh: ssh.config } },
  policy: { playbooks: { "csr-pending": { grace: "1s" }, "cloud-taint-stuck": { grace: "1s" } } },
});

const nodeObject = ({ lab }: World, node: string) => lab.kube.get(`/api/v1/nodes/${node}`);

async function leaseAgeMs({ lab }: World, node: string) {
  const lease = await lab.kube.get(`/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/${node}`);
  return Date.now() - Date.parse(lease.spec.renewTime);
}

const reports = async (world: World, node: string) =>
  (await leaseAgeMs(world, node)) < 27_000 && isReady(await nodeObject(world, node));

async function givesLogs({ lab }: World, node: string) {
  const pods = "/api/v1/namespaces/kube-system/pods";
  const [pod] = await lab.kube.list(
    `${pods}?labelSelector=k8s-app=calico-node&fieldSelector=spec.nodeName=${node}`,
  );
  return lab.kube.get(`${pods}/${pod.metadata.name}/log`).then(
    () => true,
    () => false,
  );
}

export const nodeFaults: Record<string, NodeFault> = {
  "a stopped kubelet": {
    cause: "kubelet-stopped",
    node: "no-kubelet",
    inject: (_, node) => node.systemctl("stop", "kubelet"),
    works: reports,
    repaired: true,
  },
  "a stopped containerd": {
    cause: "runtime-stopped",
    node: "no-runtime",
    inject: (_, node) => node.systemctl("stop", "containerd"),
    shows: async (world, node) =>
      /runtime is down/.test(condition(await nodeObject(world, node), "Ready").message),
    works: reports,
    repaired: true,
  },
  "an expired certificate under kubeadm": {
    cause: "kubelet-cert-expired",
    node: "old-kubeadm",
    async inject(_, node) {
      await node.issueClientCertificate(-1);
      await node.systemctl("restart", "kubelet");
    },
    works: reports,
  },
  "an expired certificate under RKE2": {
    cause: "kubelet-cert-expired",
    node: "old-rke2",
    inject: ({ lab }, node) => runRke2AgentWithExpiredCertificate(lab, node),
    works: reports,
    repaired: true,
  },
  "a serving certificate that nobody approves": {
    cause: "csr-pending",
    node: "unapproved",
    options: { kubeletConfig: { serverTLSBootstrap: true } },
    works: givesLogs,
    repaired: true,
  },
  "a journal that fills the disk": {
    cause: "disk-pressure",
    node: "full-disk",
    options: {
      kubeletConfig: { evictionHard: { "nodefs.available": "10%" }, evictionPressureTransitionPeriod: "1s" },
      prepare: (host) => host.sh(JOURNAL_ON_A_SMALL_DISK),
    },
    inject: (_, node) => node.sh(FLOOD_THE_JOURNAL),
    works: async (world, node) => condition(await nodeObject(world, node), "DiskPressure").status === "False",
    repaired: true,
  },
  "an external cloud provider with no controller": {
    cause: "cloud-taint-stuck",
    node: "no-cloud",
    options: { kubeletFlags: { "cloud-provider": "external" } },
    works: async (world, node) =>
      !(await nodeObject(world, node)).spec.taints?.some(({ key }) => key === CLOUD_TAINT),
  },
  "a clock ten minutes ahead": {
    cause: "clock-skew",
    node: "fast-clock",
    async inject(world, node) {
      world.setClockRight = await skewClock(world.lab, node.name, 600_000);
    },
    works: async (world, node) => (await leaseAgeMs(world, node)) > -60_000,
  },
};

/** Adds a healthy node for each fault, produces the faults, and returns once they all show. */
export async function produce(world: World, faults: NodeFault[]) {
  const { lab, calico } = world;
  const nodes = await Promise.all(faults.map(({ node, options }) => lab.addNode({ name: node, ...options })));
  await calico.settled();
  await until("the new nodes to be Ready", async () => (await lab.kube.list("/api/v1/nodes")).every(isReady));
  await Promise.all(
    faults.map(async ({ cause, node, inject, shows, works }, index) => {
      // A kubelet's first Lease may come ten seconds after its Node.
      await until(`the Lease of ${node}`, () => reports(world, node));
      await inject?.(world, nodes[index]);
      await until(`${cause} to show on ${node}`, async () =>
        shows ? shows(world, node) : !(await works(world, node)),
      );
    }),
  );
}

export async function removeFault(world: World, { node }: NodeFault) {
  const { lab, calico } = world;
  await world.setClockRight?.();
  world.setClockRight = undefined;
  await lab.removeNode(lab.node(node));
  await lab.kube.delete("/apis/certificates.k8s.io/v1/certificatesigningrequests");
  await calico.settled();
}
