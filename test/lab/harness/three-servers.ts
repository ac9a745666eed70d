import { readFileSync } from "node:fs";
import { join } from "node:path";
import { installCalico } from "../stand-ins/calico/install.ts";
import { asking } from "./asking.ts";
import { deployed } from "./daemon-set.ts";
import { isReady } from "./kube.ts";
import { type KubeadmOptions, startKubeadmLab } from "./kubeadm.ts";
import { until } from "./process.ts";
import { sshAccess } from "./sshd.ts";

export const MANIFESTS = "/etc/kubernetes/manifests";

/** Three real control-plane nodes. `root` may run anything with sudo, and `limited` only what the shipped sudoers allows. */
export async function startThreeServers(options: KubeadmOptions = {}) {
  const lab = await startKubeadmLab({ controlPlanes: 3, ...options });
  const ssh = await sshAccess(lab);
  const sudoers = readFileSync(join(import.meta.dirname, "../../../infra/ssh/sudoers"), "utf8");
  await Promise.all([
    installCalico(lab),
    lab.onEveryNode(async (node) => {
      await ssh.serveOn(node);
      await node.sh("useradd --create-home --no-log-init --password '*' --shell /bin/sh kubemend");
      await node.write("/etc/sudoers.d/kubemend", sudoers, "440");
    }),
  ]);
  // The tests silence n3. If DNS ran only there, that would be a second fault.
  const spec = { template: { spec: { nodeSelector: { "kubernetes.io/hostname": "n1" } } } };
  await lab.kubectl("-n", "kube-system", "patch", "deployment/coredns", "-p", JSON.stringify({ spec }));
  await deployed(lab, "coredns");
  const [root, limited] = [ssh.config, { ...ssh.config, user: "kubemend" }];

  const settled = () =>
    until("all static pods to be ready", async () => {
      const pods = await lab.kube.list(
        "/api/v1/namespaces/kube-system/pods?labelSelector=tier=control-plane",
      );
      const leases = await lab.kube.list("/apis/coordination.k8s.io/v1/leases");
      const nodes = await lab.kube.list("/api/v1/nodes");
      const fresh = leases.every(({ spec }) => Date.now() - Date.parse(spec.renewTime) < 15_000);
      return pods.length === 12 && [...pods, ...nodes].every(isReady) && fresh;
    });

  return { lab, root, limited, settled, ...asking(lab, limited) };
}
