import type { Intent } from "../../../shared/clients/kube/refusal.ts";
import type { ClusterConfig } from "../../../shared/config/cluster.ts";

/** "list,get nodes", with the group after a dot. */
function rights(rules: string[], scope: Pick<Intent, "namespace" | "name"> = {}): Intent[] {
  return rules.flatMap((rule) => {
    const [verbs = "", kind = ""] = rule.split(" ");
    const [resource = "", ...group] = kind.split(".");
    return verbs
      .split(",")
      .map((verb) => ({ verb, resource, group: group.join(".") || undefined, ...scope }));
  });
}

const CALICO = "crd.projectcalico.org";

/** What the built-in playbooks call, by purpose. `has` says whether the cluster serves an API group. */
export function neededRights(
  config: ClusterConfig,
  repairs: boolean,
  has: (group: string) => boolean,
): Record<string, Intent[]> {
  const { pods, namespace } = config.nodeAccess;
  const system = { namespace: "kube-system" };
  const ifCalico = (rules: string[]) => (has(CALICO) ? rights(rules.map((rule) => `${rule}.${CALICO}`)) : []);
  return {
    diagnose: [
      ...rights([
        "get,list,watch nodes",
        "list pods",
        "list events",
        "list services",
        "list daemonsets.apps",
        "list deployments.apps",
        "list leases.coordination.k8s.io",
        "list endpointslices.discovery.k8s.io",
        "list networkpolicies.networking.k8s.io",
        "list certificatesigningrequests.certificates.k8s.io",
        "get customresourcedefinitions.apiextensions.k8s.io",
        "list clusterrolebindings.rbac.authorization.k8s.io",
        "get clusterroles.rbac.authorization.k8s.io",
      ]),
      ...rights(["get configmaps", "get serviceaccounts", "get pods/log"], system),
      ...ifCalico([
        "list ippools",
        "list felixconfigurations",
        "list blockaffinities",
        "list ipamblocks",
        "get clusterinformations",
      ]),
      ...(config.clusterApi
        ? rights(["list clusters.cluster.x-k8s.io", "get,list,watch machines.cluster.x-k8s.io"])
        : []),
    ],
    ...(pods && {
      "probe nodes": rights(["create,delete,list,watch pods", "get,create pods/exec"], { namespace }),
    }),
    ...(repairs && {
      repair: [
        ...rights(["delete pods"], system),
        ...ifCalico(["create,patch,delete felixconfigurations"]),
        ...(has(CALICO) ? rights(["patch daemonsets.apps"], { ...system, name: "calico-node" }) : []),
        ...(has(CALICO) && pods ? rights(["create,delete daemonsets.apps"], { namespace }) : []),
      ],
    }),
  };
}

/** What the playbooks call in a namespace where the CNI's agent runs. */
export const agentRights = (namespace: string, repairs: boolean): Intent[] =>
  rights(["get configmaps", "get pods/log", ...(repairs ? ["delete pods"] : [])], { namespace });
