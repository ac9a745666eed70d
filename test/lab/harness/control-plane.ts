import { join } from "node:path";
import { apiAccess } from "./api-access.ts";
import { kubeconfigText } from "./kube.ts";
import { clientCertFile, type LabNode, labKubeletConfig, type NodeOptions } from "./node.ts";
import { type Daemon, daemon, type Flags, flags } from "./process.ts";
import { sandbox } from "./sandbox.ts";

/** Where a lab is. */
export interface Site extends Record<"name" | "dir" | "address" | "podCidr" | "serviceCidr", string> {
  nodeAddress(serial: number): string;
  /** Set in a dual-stack lab. */
  ipv6?: Record<"address" | "podCidr" | "serviceCidr", string>;
}

export interface ControlPlaneOptions {
  apiServerFlags?: Flags;
  /** More addresses for the API server's certificate. It listens on them only if `bind-address` says so. */
  apiServerAddresses?: string[];
  controllerManagerFlags?: Flags;
}

// Memory is plentiful and processor time is not.
const lazyGc = { GOGC: "400" };

/** The light lab's: etcd and the API server as plain processes, with the controller manager and scheduler on demand. */
export async function startControlPlane(
  { name, dir, address, serviceCidr, ipv6 }: Site,
  options: ControlPlaneOptions & { controllers: boolean },
) {
  const { access, accessFlags } = await apiAccess(dir, `https://${address}:6443`);
  const { url, ca, kube, labKubeconfig } = access;
  const etcdUrl = `http://${address}:2379`;
  const etcd = daemon(`${name}-etcd`, [
    join(sandbox.root, "etcd/etcd"),
    ...flags({
      "data-dir": join(dir, "etcd"),
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": `http://${address}:2380`,
      "unsafe-no-fsync": true,
    }),
  ]);

  const addresses = [address, serviceCidr.replace("0/24", "1"), ...(options.apiServerAddresses ?? [])];
  const serving = await ca.issue({
    subject: "/CN=kube-apiserver",
    names: [...addresses.map((ip) => `IP:${ip}`), "DNS:kubernetes", "DNS:kubernetes.default.svc"],
  });

  const apiServerFlags = flags({
    "etcd-servers": etcdUrl,
    "bind-address": address,
    "advertise-address": address,
    "service-cluster-ip-range": serviceCidr,
    "tls-cert-file": serving.certFile,
    "tls-private-key-file": serving.keyFile,
    "client-ca-file": ca.certFile,
    "authorization-mode": "Node,RBAC",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": serving.certFile,
    "service-account-signing-key-file": serving.keyFile,
    "kubelet-client-certificate": serving.certFile,
    "kubelet-client-key": serving.keyFile,
    "kubelet-preferred-address-types": "InternalIP",
    "allow-privileged": true,
    "enable-priority-and-fairness": false,
    ...accessFlags,
    ...(ipv6 && {
      "bind-address": "::",
      "advertise-address": ipv6.address,
      "service-cluster-ip-range": `${ipv6.serviceCidr},${serviceCidr}`,
    }),
    ...options.apiServerFlags,
  });
  let apiServer: Daemon;
  async function startApiServer() {
    apiServer = daemon(`${name}-apiserver`, ["kube-apiserver", ...apiServerFlags], lazyGc);
    await apiServer.ready(() => kube.get("/readyz"));
  }
  await etcd.ready(async () => (await fetch(`${etcdUrl}/health`)).ok);
  await startApiServer();

  const controllers: Daemon[] = [];
  async function startControllers() {
    const common = { kubeconfig: labKubeconfig, "leader-elect": false, "secure-port": 0 };
    const managerFlags = flags({
      ...common,
      "kube-api-qps": 200,
      "root-ca-file": ca.certFile,
      "service-account-private-key-file": serving.keyFile,
      "cluster-signing-cert-file": ca.certFile,
      "cluster-signing-key-file": ca.keyFile,
      "flex-volume-plugin-dir": join(dir, "flex-volumes"),
      ...options.controllerManagerFlags,
    });
    const manager = daemon(
      `${name}-controller-manager`,
      ["kube-controller-manager", ...managerFlags],
      lazyGc,
    );
    controllers.push(manager, daemon(`${name}-scheduler`, ["kube-scheduler", ...flags(common)], lazyGc));
    // No pod is admitted before its namespace has this account.
    for (const namespace of ["default", "kube-system"]) {
      await manager.ready(() => kube.get(`/api/v1/namespaces/${namespace}/serviceaccounts/default`));
    }
  }

  if (options.controllers) await startControllers();

  /** Starts the kubelet from the files that kubeadm would write, with no bootstrap. */
  async function enrol(node: LabNode, { kubeletConfig, kubeletFlags }: NodeOptions) {
    await node.issueClientCertificate();
    const user = { "client-certificate": clientCertFile, "client-key": clientCertFile };
    await node.write("/etc/kubernetes/kubelet.conf", kubeconfigText(url, ca.cert, user), "600");
    const config = {
      ...labKubeletConfig,
      authentication: { x509: { clientCAFile: ca.certFile }, webhook: { enabled: false } },
      authorization: { mode: "AlwaysAllow" },
      ...kubeletConfig,
    };
    await node.write("/var/lib/kubelet/config.yaml", JSON.stringify(config));
    const nodeIp = ipv6 ? `${node.address6},${node.address}` : node.address;
    const args = flags({ "node-ip": nodeIp, "housekeeping-interval": "1m", ...kubeletFlags });
    await node.write(
      "/var/lib/kubelet/kubeadm-flags.env",
      `GOGC=400\nKUBELET_KUBEADM_ARGS="${args.join(" ")}"\n`,
    );
    await node.enableUnit("kubelet");
  }

  return {
    ...access,
    images: [] as string[],
    enrol,
    startApiServer,
    stopApiServer: () => apiServer.stop(),
    stop: () => Promise.all([...controllers, apiServer, etcd].map((part) => part.stop())),
  };
}
