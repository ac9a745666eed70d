import { code } from "../../../shared/domain/advice.ts";
import type { CertificateFile } from "../../../shared/domain/facts/control-plane.ts";
import type { ControlPlaneLayout } from "../lib/adapters.ts";

type Holder = CertificateFile["holder"];

const PKI = "/etc/kubernetes/pki";
const signed = (name: string, holder: Holder) => ({
  file: `${PKI}/${name}.crt`,
  holder,
  renewAs: name.replace("/", "-"),
});
const kubeconfig = (name: string, holder: Holder) => ({
  file: `/etc/kubernetes/${name}`,
  holder,
  renewAs: name,
});
const authority = (file: string): CertificateFile => ({ file, holder: "authority" });
const tlsFlags = ({ ca, cert, key }: Record<"ca" | "cert" | "key", string>) =>
  `--cacert ${ca} --cert ${cert} --key ${key}`;

const client = {
  ca: `${PKI}/etcd/ca.crt`,
  cert: `${PKI}/etcd/healthcheck-client.crt`,
  key: `${PKI}/etcd/healthcheck-client.key`,
};

const ofService = { ca: "$ETCD_TRUSTED_CA_FILE", cert: "$ETCD_CERT_FILE", key: "$ETCD_KEY_FILE" };

/** Kubespray links this folder to its own, and by default has systemd run etcd. */
export const kubeadmLayout: ControlPlaneLayout = {
  marker: `${PKI}/apiserver.crt`,
  manifests: "/etc/kubernetes/manifests",
  units: ["containerd", "kubelet"],
  authority: `${PKI}/ca.crt`,
  certificates: [
    ...["ca", "front-proxy-ca", "etcd/ca"].map((name) => authority(`${PKI}/${name}.crt`)),
    ...["apiserver", "apiserver-etcd-client", "apiserver-kubelet-client", "front-proxy-client"].map((name) =>
      signed(name, "kube-apiserver"),
    ),
    signed("etcd/server", "etcd"),
    signed("etcd/peer", "etcd"),
    signed("etcd/healthcheck-client", "administrator"),
  ],
  kubeconfigs: [
    kubeconfig("controller-manager.conf", "kube-controller-manager"),
    kubeconfig("scheduler.conf", "kube-scheduler"),
    kubeconfig("admin.conf", "administrator"),
    kubeconfig("super-admin.conf", "administrator"),
  ],
  signingKeys: [
    [/etcd/, `${PKI}/etcd/ca.key`],
    [/^front-proxy/, `${PKI}/front-proxy-ca.key`],
    [/./, `${PKI}/ca.key`],
  ],
  renewal: [
    code("kubeadm certs renew all"),
    "Then restart its static pods: move their files out of /etc/kubernetes/manifests, and back after 20 seconds.",
  ],
  etcd: {
    data: "/var/lib/etcd",
    metrics: "http://127.0.0.1:2381",
    client,
    service: { unit: "etcd", settings: "/etc/etcd.env" },
    etcdctl: [
      "Where etcd is a static pod, this runs its own etcdctl:",
      code(`etcdctl() { crictl exec "$(crictl ps -q --name '^etcd$')" etcdctl ${tlsFlags(client)} "$@"; }`),
      "Where systemd runs it, use this instead:",
      code(`etcdctl() (. /etc/etcd.env; command etcdctl ${tlsFlags(ofService)} "$@")`),
    ],
    flags: "in /etc/kubernetes/manifests/etcd.yaml and kubeadm's etcd.local.extraArgs, or in /etc/etcd.env",
  },
};

/** RKE2 and k3s serve only gRPC on etcd's client port, so their members are read by their metrics, and never repaired. */
export function supervisorLayout(name: string, unit: string, manifests?: string): ControlPlaneLayout {
  const data = `/var/lib/rancher/${name}`;
  const tls = `${data}/server/tls`;
  const held = (holder: Holder, ...names: string[]) =>
    names.map((one) => ({ file: `${tls}/${one}.crt`, holder }));
  const flags = tlsFlags({
    ca: `${tls}/etcd/server-ca.crt`,
    cert: `${tls}/etcd/server-client.crt`,
    key: `${tls}/etcd/server-client.key`,
  });
  const crictl = `${data}/bin/crictl --config ${data}/agent/etc/crictl.yaml`;
  const program = manifests
    ? `${crictl} exec "$(${crictl} ps -q --name '^etcd$')" etcdctl`
    : "command etcdctl";
  return {
    // A server that runs only etcd has every certificate too. This folder is made as an API server starts.
    marker: `${tls}/temporary-certs`,
    manifests,
    units: [unit],
    authority: `${tls}/server-ca.crt`,
    certificates: [
      ...held("authority", "server-ca", "client-ca", "request-header-ca", "etcd/server-ca", "etcd/peer-ca"),
      ...held(
        "kube-apiserver",
        "serving-kube-apiserver",
        "client-kube-apiserver",
        "client-auth-proxy",
        "etcd/client",
      ),
      ...held("etcd", "etcd/server-client", "etcd/peer-server-client"),
      ...held("kube-controller-manager", "client-controller"),
      ...held("kube-scheduler", "client-scheduler"),
      ...held("administrator", "client-admin"),
    ],
    kubeconfigs: [],
    renewal: [code(`systemctl stop ${unit}`, `${name} certificate rotate`, `systemctl start ${unit}`)],
    etcd: {
      data: `${data}/server/db/etcd`,
      metrics: "http://127.0.0.1:2381",
      etcdctl: [
        manifests
          ? "This runs the etcdctl in etcd's pod:"
          : "Install etcdctl, and give it the member's certificates:",
        code(`etcdctl() { ${program} ${flags} "$@"; }`),
      ],
      flags: `under etcd-arg in /etc/rancher/${name}/config.yaml`,
    },
  };
}
