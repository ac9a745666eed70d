import type { Host } from "./host.ts";
import { toolboxImage } from "./image.ts";
import type { Authority } from "./pki.ts";
import type { Flags } from "./process.ts";

export interface NodeOptions {
  kubeletFlags?: Flags;
  /** Fields of the KubeletConfiguration. */
  kubeletConfig?: object;
  /** Runs on the host before its runtime and kubelet start. */
  prepare?(host: Host): Promise<unknown>;
}

export type LabNode = Awaited<ReturnType<typeof installRuntime>>;

export const clientCertFile = "/var/lib/kubelet/pki/kubelet-client-current.pem";

/** The hosts share this machine's memory and disk, so a kubelet must not act on how full those are. */
export const labKubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  // With the systemd driver on cgroups of version 1, systemd now and then removes a cgroup that runc has just made.
  cgroupDriver: "cgroupfs",
  failSwapOn: false,
  imageGCHighThresholdPercent: 100,
  evictionHard: { "memory.available": "1Mi" },
};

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

/** The node gets its own copy of the store's indexes, and links to its layers. */
const adoptStore = (store: string) => `
  cd ${store}
  snapshots=io.containerd.snapshotter.v1.overlayfs/snapshots
  cp --parents */*.db /var/lib/containerd
  cp -as ${store}/io.containerd.content.v1.content /var/lib/containerd
  mkdir /var/lib/containerd/$snapshots
  ln -s ${store}/$snapshots/* /var/lib/containerd/$snapshots`;

/** What a node's image holds before it joins: a running containerd with the lab's images, and the CNI plugins. */
export async function installRuntime(
  host: Host,
  {
    ca,
    imageStore,
    podBlock,
    podBlock6,
  }: { ca: Authority; imageStore: string; podBlock: string; podBlock6?: string },
) {
  const forwarding = `net.ipv4.ip_forward = 1\n${podBlock6 ? "net.ipv6.conf.all.forwarding = 1\n" : ""}`;
  await host.write("/etc/sysctl.d/99-kubernetes.conf", forwarding);
  await host.write("/etc/containerd/config.toml", containerdConfig);
  await host.sh(`
    mkdir -p /opt/cni/bin /etc/cni/net.d
    ln -s /usr/lib/cni/* /opt/cni/bin
    sysctl -qp /etc/sysctl.d/99-kubernetes.conf
    ${adoptStore(imageStore)}`);
  await host.enableUnit("containerd");

  const ctr = (...args: string[]) => host.run(["ctr", "-n", "k8s.io", ...args]);
  return {
    ...host,
    podBlock,
    podBlock6,
    /** The primary family's comes first. */
    podBlocks: podBlock6 ? [podBlock6, podBlock] : [podBlock],
    ctr,
    importImage: (archive: string) => ctr("images", "import", archive),
    /** Gives the toolbox another name on this node. */
    aliasToolbox: (image: string) => ctr("images", "tag", "--force", toolboxImage, image),
    async issueClientCertificate(days?: number) {
      const { pem } = await ca.issue({ subject: `/O=system:nodes/CN=system:node:${host.name}`, days });
      await host.write(clientCertFile, pem, "600");
    },
  };
}

/** The host-local plugin's settings for the node's blocks. */
export const hostLocal = (node: LabNode) => ({
  type: "host-local",
  ranges: node.podBlocks.map((subnet) => [{ subnet }]),
  routes: [{ dst: "0.0.0.0/0" }, ...(node.podBlock6 ? [{ dst: "::/0" }] : [])],
});
