import { kubeconfigText } from "./kube.ts";
import type { Lab } from "./lab.ts";
import { until } from "./process.ts";

const group = "rbac.authorization.k8s.io";

/** A ClusterRole with these rules, bound to a new ServiceAccount, all of one name. */
export function accountWithRules(name: string, namespace: string, rules: object[]) {
  return [
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name, namespace } },
    { apiVersion: `${group}/v1`, kind: "ClusterRole", metadata: { name }, rules },
    {
      apiVersion: `${group}/v1`,
      kind: "ClusterRoleBinding",
      metadata: { name },
      roleRef: { apiGroup: group, kind: "ClusterRole", name },
      subjects: [{ kind: "ServiceAccount", name, namespace }],
    },
  ];
}

/** The path of a kubeconfig that may do what the rules say, and no more. */
export async function kubeconfigWithRules(lab: Lab, name: string, rules) {
  for (const object of accountWithRules(name, "default", rules)) await lab.kube.apply(object);
  const [{ apiGroups, resources, verbs }] = rules;
  await until(`the role ${name} to take effect`, async () => {
    const review = await lab.kube.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", {
      spec: {
        user: `system:serviceaccount:default:${name}`,
        resourceAttributes: { group: apiGroups[0], resource: resources[0], verb: verbs[0] },
      },
    });
    return review.status.allowed;
  });
  const { status } = await lab.kube.post(`/api/v1/namespaces/default/serviceaccounts/${name}/token`, {});
  return lab.file(`${name}.kubeconfig`, kubeconfigText(lab.url, lab.ca.cert, { token: status.token }));
}
