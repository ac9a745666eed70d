import { join } from "node:path";
import type { Host } from "./host.ts";
import { toolboxImage } from "./image.ts";
import { kubeconfigText } from "./kube.ts";
import type { Authority } from "./pki.ts";
import { type Flags, flags, until } from "./process.ts";
import { sandbox } from "./sandbox.ts";

export interface NodeOptions {
  kubeletFlags?: Flags;
  /** Fields of the KubeletConfiguration. */
  kubeletConfig?: object;
  /** Runs on the host before its runtime and kubelet start. */
  prepare?(host: Host): Promise<unknown>;
}

interface Cluster {
  name: string;
  url: string;
  ca: Authority;
  toolboxArchive: string;
}

export type LabNode = Awaited<ReturnType<typeof startNode>>;

const socket = "/run/containerd/containerd.sock";
const clientCertFile = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/** The toolbox answers to the name of kubemend's default image too, so that a bare kubeconfig is enough. */
const defaultProbeImage = "docker.io/nicolaka/netshoot:v0.13";

const containerdConfig = `
version = 2
disabled_plugins = ["io.containerd.snapshotter.v1.btrfs", "io.containerd.internal.v1.restart"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${toolboxImage}"
  restrict_oom_score_adj = true
  disable_apparmor = true
  stats_collect_period = 120
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/opt/cni/bin"
  conf_dir = "/etc/cni/net.d"
`;

/** Makes a node of a host: real containerd and a real kubelet, at the paths that kubeadm uses. */
export async function startNode(host: Host, cluster: Cluster, podBlock: string, options: NodeOptions) {
  const ctr = (...args: string[]) => host.run(["ctr", "-n", "k8s.io", ...args]);
  const importImage = (archive: string) => ctr("images", "import", archive);
  /** Gives the toolbox another name on this node. */
  const aliasToolbox = (image: string) => ctr("images", "tag", "--force", toolboxImage, image);
  async function issueClientCertificate(days?: number) {
    const { pem } = await cluster.ca.issue({ subject: `/O=system:nodes/CN=system:node:${host.name}`, days });
    await host.write(clientCertFile, pem, "600");
  }

  await host.sh(`
    mkdir -p /opt/cni/bin /etc/cni/net.d
    ln -s /usr/lib/cni/* /opt/cni/bin
    sysctl -qw net.ipv4.ip_forward=1`);
  await options.prepare?.(host);
  await host.write("/etc/containerd/config.toml", containerdConfig);
  await host.startUnit("containerd", ["containerd"]);
  await until(`containerd on ${host.name}`, () => host.sh(`test -S ${socket}; echo up`));
  await importImage(cluster.toolboxArchive);
  await aliasToolbox(defaultProbeImage);

  await issueClientCertificate();
  const user = { "client-certificate": clientCertFile, "client-key": clientCertFile };
  await host.write("/etc/kubernetes/kubelet.conf", kubeconfigText(cluster.url, cluster.ca.cert, user), "600");
  const config = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: { x509: { clientCAFile: cluster.ca.certFile }, webhook: { enabled: false } },
    authorization: { mode: "AlwaysAllow" },
    containerRuntimeEndpoint: `unix://${socket}`,
    cgroupDriver: "cgroupfs",
    cgroupRoot: `/${sandbox.cgroup}/${cluster.name}-${host.address}`,
    cgroupsPerQOS: false,
    enforceNodeAllocatable: [],
    // Without pod cgroups, kubelet 1.34 panics when it takes a deleted pod for one that is being resized.
    featureGates: { InPlacePodVerticalScaling: false },
    failSwapOn: false,
    imageGCHighThresholdPercent: 100,
    evictionHard: { "memory.available": "1Mi" },
    ...options.kubeletConfig,
  };
  await host.write("/var/lib/kubelet/config.yaml", JSON.stringify(config));
  await host.startUnit("kubelet", [
    join(sandbox.prefix, "bin/kubelet"),
    ...flags({
      config: "/var/lib/kubelet/config.yaml",
      kubeconfig: "/etc/kubernetes/kubelet.conf",
      "node-ip": host.address,
      "housekeeping-interval": "1m",
      ...options.kubeletFlags,
    }),
  ]);

  return { ...host, podBlock, ctr, importImage, aliasToolbox, issueClientCertificate };
}
