// The guest's side of a join. kubeadm and its token discovery are real; a shell script is the STAND-IN for cloud-init.
import { createHmac } from "node:crypto";
import type { Host } from "../../harness/host.ts";
import type { Lab } from "../../harness/lab.ts";
import { sandbox } from "../../harness/sandbox.ts";

export const VALID_TOKEN = "abc123.0123456789abcdef";
export const EXPIRED_TOKEN = "old999.fedcba9876543210";
const SUCCESS = "/run/cluster-api/bootstrap-success.complete";

const configMap = (namespace: string, name: string, data: object) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { namespace, name },
  data,
});

/** What `kubeadm init` leaves for a joining node. The API server needs `enable-bootstrap-token-auth`. */
export async function allowJoins(lab: Lab) {
  const [id, secret] = VALID_TOKEN.split(".");
  const cluster = { server: lab.url, "certificate-authority-data": btoa(lab.ca.cert) };
  const kubeconfig = JSON.stringify({ apiVersion: "v1", kind: "Config", clusters: [{ name: "", cluster }] });
  const encode = (text: string) => Buffer.from(text).toString("base64url");
  const header = encode(JSON.stringify({ alg: "HS256", kid: id }));
  const signature = createHmac("sha256", secret)
    .update(`${header}.${encode(kubeconfig)}`)
    .digest("base64url");
  const { gitVersion } = await lab.kube.get("/version");
  const rbac = { apiVersion: "rbac.authorization.k8s.io/v1", metadata: { name: "join" } };
  const objects = [
    configMap("kube-public", "cluster-info", {
      kubeconfig,
      [`jws-kubeconfig-${id}`]: `${header}..${signature}`,
    }),
    configMap("kube-system", "kubeadm-config", {
      ClusterConfiguration: JSON.stringify({
        apiVersion: "kubeadm.k8s.io/v1beta4",
        kind: "ClusterConfiguration",
        kubernetesVersion: /^v[\d.]+/.exec(gitVersion)[0],
      }),
    }),
    configMap("kube-system", "kubelet-config", {
      kubelet: JSON.stringify({ apiVersion: "kubelet.config.k8s.io/v1beta1", kind: "KubeletConfiguration" }),
    }),
    {
      apiVersion: "v1",
      kind: "Secret",
      type: "bootstrap.kubernetes.io/token",
      metadata: { namespace: "kube-system", name: `bootstrap-token-${id}` },
      stringData: { "token-id": id, "token-secret": secret, "usage-bootstrap-authentication": "true" },
    },
    { ...rbac, kind: "ClusterRole", rules: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get"] }] },
    {
      ...rbac,
      kind: "ClusterRoleBinding",
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "join" },
      subjects: ["system:unauthenticated", "system:bootstrappers"].map((name) => ({ kind: "Group", name })),
    },
  ];
  await Promise.all(objects.map((object) => lab.kube.apply(object)));
}

export interface JoinOptions {
  token?: string;
  /** How long kubeadm tries. Its own default is five minutes. */
  discovery?: string;
  log?: string;
}

/** kubeadm's preflight phase alone, which ends well only if the guest really reaches the API server in time. */
async function preparePreflight(
  lab: Lab,
  guest: Host,
  { token = VALID_TOKEN, discovery = "5m" }: JoinOptions,
) {
  const config = {
    apiVersion: "kubeadm.k8s.io/v1beta4",
    kind: "JoinConfiguration",
    discovery: {
      bootstrapToken: { token, apiServerEndpoint: new URL(lab.url).host, unsafeSkipCAVerification: true },
    },
    timeouts: { discovery },
    nodeRegistration: { criSocket: "unix:///run/none.sock", ignorePreflightErrors: ["all"] },
  };
  await guest.write("/run/kubeadm/kubeadm-join-config.yaml", JSON.stringify(config));
  return `${sandbox.prefix}/bin/kubeadm join phase preflight --config /run/kubeadm/kubeadm-join-config.yaml`;
}

/** A lab that kubeadm built takes whole joins. The light one has no kubelet for a guest to start. */
export const takesRealJoins = (lab: Lab) => "prepareJoin" in lab;

export async function startJoin(
  lab: Lab,
  guest: Host,
  { log = "/var/log/cloud-init-output.log", ...options }: JoinOptions,
) {
  const join = takesRealJoins(lab)
    ? (await lab.prepareJoin(guest)).join(" ")
    : await preparePreflight(lab, guest, options);
  await guest.startUnit("cloud-final", [
    "sh",
    "-c",
    `mkdir -p /run/cluster-api; ${join} >${log} 2>&1 && touch ${SUCCESS}; touch /run/join-ended`,
  ]);
  const exists = async (path: string) => (await guest.attempt(["test", "-e", path])).code === 0;
  return {
    succeeded: () => exists(SUCCESS),
    ended: () => exists("/run/join-ended"),
    log: () => guest.sh(`cat ${log}`),
  };
}
