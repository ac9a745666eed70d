import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubeClient, kubeconfigText } from "./kube.ts";
import { createAuthority } from "./pki.ts";
import { type Daemon, daemon, type Flags, flags } from "./process.ts";

export interface ControlPlaneOptions {
  apiServerFlags?: Flags;
  /** More addresses for the API server's certificate. It listens on them only if `bind-address` says so. */
  apiServerAddresses?: string[];
  controllerManagerFlags?: Flags;
}

// Memory is plentiful and processor time is not.
const lazyGc = { GOGC: "400" };

// Only what the product does is of interest: the harness and the cluster's own parts are left out.
const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived", "ResponseStarted"],
  rules: [
    { level: "None", users: ["lab", "system:apiserver"] },
    { level: "None", userGroups: ["system:nodes"] },
    { level: "Metadata" },
  ],
};

/** Real etcd and a real API server, with the controller manager and scheduler on demand. */
export async function startControlPlane(
  { name, dir, address, servicePrefix }: Record<"name" | "dir" | "address" | "servicePrefix", string>,
  options: ControlPlaneOptions,
) {
  function file(fileName: string, text: string) {
    writeFileSync(join(dir, fileName), text, { mode: 0o600 });
    return join(dir, fileName);
  }
  const url = `https://${address}:6443`;
  const etcdUrl = `http://${address}:2379`;
  const etcd = daemon(`${name}-etcd`, [
    "etcd",
    ...flags({
      "data-dir": join(dir, "etcd"),
      "listen-client-urls": etcdUrl,
      "advertise-client-urls": etcdUrl,
      "listen-peer-urls": `http://${address}:2380`,
      "unsafe-no-fsync": true,
    }),
  ]);

  const ca = await createAuthority(dir);
  const addresses = [address, `${servicePrefix}.1`, ...(options.apiServerAddresses ?? [])];
  const serving = await ca.issue({
    subject: "/CN=kube-apiserver",
    names: [...addresses.map((ip) => `IP:${ip}`), "DNS:kubernetes", "DNS:kubernetes.default.svc"],
  });
  const tokens = { lab: randomUUID(), kubemend: randomUUID() };
  const tokenLines = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters`);
  const kube = kubeClient(url, ca.cert, tokens.lab);
  const labKubeconfig = file("lab.kubeconfig", kubeconfigText(url, ca.cert, { token: tokens.lab }));
  const auditLog = file("audit.log", "");

  const apiServerFlags = flags({
    "etcd-servers": etcdUrl,
    "bind-address": address,
    "advertise-address": address,
    "service-cluster-ip-range": `${servicePrefix}.0/24`,
    "tls-cert-file": serving.certFile,
    "tls-private-key-file": serving.keyFile,
    "client-ca-file": ca.certFile,
    "token-auth-file": file("tokens.csv", tokenLines.join("\n")),
    "authorization-mode": "Node,RBAC",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": serving.certFile,
    "service-account-signing-key-file": serving.keyFile,
    "kubelet-client-certificate": serving.certFile,
    "kubelet-client-key": serving.keyFile,
    "kubelet-preferred-address-types": "InternalIP",
    "allow-privileged": true,
    "enable-priority-and-fairness": false,
    "audit-policy-file": file("audit-policy.json", JSON.stringify(auditPolicy)),
    "audit-log-path": auditLog,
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

  return {
    url,
    ca,
    kube,
    /** An administrator's, for the product. What it does shows in `requests`. */
    kubeconfig: file("kubeconfig", kubeconfigText(url, ca.cert, { token: tokens.kubemend })),
    /** An administrator's, for tools and stand-ins. */
    labKubeconfig,
    /** Writes a file in the lab's folder, and gives its path. */
    file,
    startControllers,
    startApiServer,
    stopApiServer: () => apiServer.stop(),
    /** The API server's audit events, oldest first. */
    requests: () =>
      readFileSync(auditLog, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    stop: () => Promise.all([...controllers, apiServer, etcd].map((part) => part.stop())),
  };
}
