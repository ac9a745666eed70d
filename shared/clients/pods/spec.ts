import type { NodeAccessConfig } from "../../config/cluster.ts";
import { ECHO_PORT, PROBE_LABELS, SESSION_LABEL } from "../../domain/facts/traffic.ts";
import { digest } from "../../domain/json.ts";
import type { ObjectRef } from "../../domain/target.ts";
import type { Access } from "../node-shell.ts";

/** A pod ends by itself after this long, even if kubemend never comes back for it. */
export const POD_LIFE_SECONDS = 900;
export const HOST_MOUNT = "/host";

const NOBODY = 65534;
const HOST_PATH =
  "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/opt/bin:/var/lib/rancher/rke2/bin";

const tcpEcho = (version: number, options = "") =>
  `socat -b 4096 TCP${version}-LISTEN:${ECHO_PORT},fork,reuseaddr,backlog=64${options} PIPE`;
const udpEcho = (version: number, options = "") =>
  `socat -b 65536 -T 2 UDP${version}-RECVFROM:${ECHO_PORT},fork${options} PIPE`;
/** The IPv6 listeners take IPv4 too, and cannot start where IPv6 is off. */
const ECHO_AND_SLEEP = [
  ...[tcpEcho, udpEcho].map((echo) => `(${echo(6, ",ipv6only=0")} || ${echo(4)}) &`),
  `exec sleep ${POD_LIFE_SECONDS}`,
].join(" ");

const confined = (runAsUser: number, add: string[]) => ({
  runAsUser,
  runAsGroup: runAsUser,
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"], add },
});

const MAY_PING = { sysctls: [{ name: "net.ipv4.ping_group_range", value: `${NOBODY} ${NOBODY}` }] };
const onHost = { hostNetwork: true, dnsPolicy: "Default" };
const hostVolume = { volumes: [{ name: "host", hostPath: { path: "/" } }] };
const netAdmin = confined(0, ["NET_ADMIN", "NET_RAW"]);

const PRIVILEGES: Record<Access, { pod: object; container: object }> = {
  "pod-network": {
    pod: {},
    // This user never gains NET_RAW. But a ping that is marked with it will not start unless it is listed.
    container: { securityContext: confined(NOBODY, ["NET_RAW"]), command: ["sh", "-c", ECHO_AND_SLEEP] },
  },
  "host-network": { pod: onHost, container: { securityContext: netAdmin } },
  "host-files": {
    pod: { ...onHost, ...hostVolume },
    container: {
      securityContext: netAdmin,
      volumeMounts: [
        { name: "host", mountPath: HOST_MOUNT, readOnly: true, recursiveReadOnly: "IfPossible" },
      ],
    },
  },
  "host-root": {
    pod: { ...onHost, ...hostVolume, hostPID: true },
    container: {
      securityContext: { runAsUser: 0, privileged: true },
      volumeMounts: [{ name: "host", mountPath: HOST_MOUNT }],
      env: [{ name: "PATH", value: HOST_PATH }],
    },
  },
};

export function sessionLabel(sessionId: string): string {
  return /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i.test(sessionId) ? sessionId : digest(sessionId).slice(0, 32);
}

export function podRef(namespace: string, name: string, uid?: string): ObjectRef & { namespace: string } {
  return { apiVersion: "v1", kind: "Pod", plural: "pods", namespace, name, uid };
}

export interface PodWish {
  sessionId: string;
  node: string;
  access: Access;
  /** Another pod of the same kind on that node. */
  second?: boolean;
  underPressure: boolean;
  /** Lets the unprivileged user ping. Only a pod with a network of its own may have it. */
  sysctls: boolean;
}

export function probePod(
  config: NodeAccessConfig,
  { sessionId, node, access, second, underPressure, sysctls }: PodWish,
) {
  const shortNode = node.replace(/\..*/, "").slice(0, 28).replace(/-+$/, "");
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      name: `kubemend-${shortNode}-${access}-${digest([sessionId, node, ...(second ? [2] : [])]).slice(0, 10)}`,
      namespace: config.namespace,
      labels: {
        ...PROBE_LABELS,
        "app.kubernetes.io/managed-by": "kubemend",
        "kubemend.io/access": access,
        "sidecar.istio.io/inject": "false",
        [SESSION_LABEL]: sessionLabel(sessionId),
      },
      annotations: { "linkerd.io/inject": "disabled" },
    },
    spec: {
      nodeName: node,
      restartPolicy: "Never",
      activeDeadlineSeconds: POD_LIFE_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      tolerations: [{ operator: "Exists" }],
      // A critical pod may push another off a full node, so it is not the rule.
      priorityClassName: config.priorityClassName ?? (underPressure ? "system-node-critical" : undefined),
      imagePullSecrets: config.imagePullSecrets.map((name) => ({ name })),
      securityContext: sysctls ? MAY_PING : undefined,
      ...PRIVILEGES[access].pod,
      containers: [
        {
          name: "probe",
          image: config.image,
          imagePullPolicy: "IfNotPresent",
          command: ["sleep", `${POD_LIFE_SECONDS}`],
          // No resources. A full node then still admits it, and a 1.34 kubelet without QoS cgroups
          // can panic in its resize code over a short-lived pod that has some.
          ...PRIVILEGES[access].container,
        },
      ],
    },
  };
}
