import { CALICO_GROUPS } from "../../../../shared/domain/facts/calico.ts";
import { otherPolicies } from "../../../../shared/domain/facts/network-policy.ts";
import { all, attempt, type Inquiry } from "../../../../shared/domain/inquiry.ts";

const [CILIUM, ANTREA, ADMIN] = [["cilium.io"], ["crd.antrea.io"], ["policy.networking.k8s.io"]];

/** A kind that is `local` bears only on the pods of its own namespace. */
const KINDS = [
  { kind: "NetworkSet", groups: CALICO_GROUPS, plural: "networksets" },
  { kind: "GlobalNetworkSet", groups: CALICO_GROUPS, plural: "globalnetworksets" },
  { kind: "HostEndpoint", groups: CALICO_GROUPS, plural: "hostendpoints" },
  { kind: "CiliumNetworkPolicy", groups: CILIUM, plural: "ciliumnetworkpolicies", local: true },
  { kind: "CiliumClusterwideNetworkPolicy", groups: CILIUM, plural: "ciliumclusterwidenetworkpolicies" },
  { kind: "Antrea NetworkPolicy", groups: ANTREA, plural: "networkpolicies", local: true },
  { kind: "Antrea ClusterNetworkPolicy", groups: ANTREA, plural: "clusternetworkpolicies" },
  { kind: "AdminNetworkPolicy", groups: ADMIN, plural: "adminnetworkpolicies" },
  { kind: "BaselineAdminNetworkPolicy", groups: ADMIN, plural: "baselineadminnetworkpolicies" },
  { kind: "ClusterNetworkPolicy", groups: ADMIN, plural: "clusternetworkpolicies" },
];

/** The objects that may decide a flow and are not evaluated, and why others could not be listed. */
export function* unmodelled(namespaces: string[]): Inquiry<{ found: string[]; unread: string[] }> {
  const lists = yield* all(
    KINDS.flatMap(({ kind, local, ...resource }) =>
      (local ? namespaces : [undefined]).map(function* (namespace) {
        return {
          kind,
          list: yield* attempt(otherPolicies({ ...resource, ...(namespace && { namespace }) })),
        };
      }),
    ),
  );
  return {
    found: lists.flatMap(({ kind, list }) =>
      list.state === "present" ? list.value.map((name) => `${kind} ${name}`) : [],
    ),
    unread: lists.flatMap(({ list }) => (list.state === "failed" ? list.reason : [])),
  };
}
