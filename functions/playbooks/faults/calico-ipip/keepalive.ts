import type { PodPlacement } from "../../../../shared/domain/facts/ipip.ts";
import { type DaemonSet, daemonSets, isPodReady, pods } from "../../../../shared/domain/facts/workloads.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import type { ObjectRef } from "../../../../shared/domain/target.ts";
import { DEVICE, type Mesh } from "./tunnels.ts";

export const KEEPALIVE = "kubemend-ipip-keepalive";
const NAME_LABEL = "app.kubernetes.io/name";

// The routes name every peer, so it follows nodes as they come and go with no API token. Any packet routed
// to a peer opens the filter, answered or not. A block's first address is usually the tunnel address.
const SCRIPT = `trap 'exit 0' TERM
ip -4 route show >/dev/null && ping -n -c 1 -W 1 127.0.0.1 >/dev/null || exit 1
while :; do
  sleep 5 &
  ip -4 route show dev ${DEVICE} 2>/dev/null | {
    peers=' ' count=0
    while read -r block via peer rest; do
      [ "$via" = via ] || continue
      case $peers in *" $peer "*) continue ;; esac
      peers="$peers$peer " count=$((count + 1))
      ping -n -c 1 -W 1 "\${block%/*}" >/dev/null 2>&1 &
      [ $((count % 100)) -ne 0 ] || wait
    done
    wait
  }
  wait
done
`;

export function keepaliveOf(placement: PodPlacement): { object: ObjectRef; body: Record<string, unknown> } {
  const { namespace, image, imagePullSecrets } = placement;
  // Evicting it brings the outage back. Outside kube-system, a quota may refuse the critical class.
  const { priorityClassName = namespace === "kube-system" ? "system-node-critical" : undefined } = placement;
  const labels = {
    [NAME_LABEL]: KEEPALIVE,
    "app.kubernetes.io/managed-by": "kubemend",
    "kubemend.io/workaround": "calico-ipip",
  };
  // It declares no `resources`: a pod with them can crash a 1.34 kubelet that runs without QoS cgroups.
  const container = {
    name: "keepalive",
    image,
    imagePullPolicy: "IfNotPresent",
    command: ["sh", "-c", SCRIPT],
    securityContext: {
      // NET_RAW reaches only root, and a host-network pod cannot widen ping_group_range.
      runAsUser: 0,
      capabilities: { drop: ["ALL"], add: ["NET_RAW"] },
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      seccompProfile: { type: "RuntimeDefault" },
    },
  };
  const podSpec = {
    hostNetwork: true,
    nodeSelector: { "kubernetes.io/os": "linux" },
    // With a filter at both ends, a node that does not send is cut off.
    tolerations: [{ operator: "Exists" }],
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    terminationGracePeriodSeconds: 2,
    ...(priorityClassName && { priorityClassName }),
    imagePullSecrets: imagePullSecrets.map((name) => ({ name })),
    containers: [container],
  };
  return {
    object: { apiVersion: "apps/v1", kind: "DaemonSet", plural: "daemonsets", namespace, name: KEEPALIVE },
    body: {
      metadata: { labels },
      spec: {
        selector: { matchLabels: { [NAME_LABEL]: KEEPALIVE } },
        template: { metadata: { labels }, spec: podSpec },
      },
    },
  };
}

export function* findKeepalive(): Inquiry<DaemonSet | undefined> {
  return (yield* readList(daemonSets())).find(({ metadata }) => metadata.name === KEEPALIVE);
}

export const keepalivePods = (namespace: string | undefined) =>
  readList(pods({ namespace, labelSelector: `${NAME_LABEL}=${KEEPALIVE}` }));

/** The nodes that need a keepalive pod, and have no ready one. */
export function* silentNodes(
  { metadata: { namespace }, status }: DaemonSet,
  { peers }: Mesh,
): Inquiry<string[]> {
  if (status.numberReady >= Math.max(peers.size, status.desiredNumberScheduled)) return [];
  const sending = new Set(
    (yield* keepalivePods(namespace)).filter(isPodReady).map(({ spec }) => spec.nodeName),
  );
  return [...peers.keys()].filter((node) => !sending.has(node));
}
