import type { Lab } from "./lab.ts";
import { until } from "./process.ts";

/** Has the API server deny new objects of a kind, by the policy `no-RESOURCE`. Gives the function that lifts it. */
export async function refuseNew({ kube, kubectl }: Lab, resource: string) {
  const [apiVersion, metadata] = ["admissionregistration.k8s.io/v1", { name: `no-${resource}` }];
  // A dry run of a ConfigMap shows when the policy has come to hold.
  const rule = { apiGroups: ["*"], apiVersions: ["*"], operations: ["CREATE"] };
  const resourceRules = [
    { ...rule, resources: [resource] },
    { ...rule, resources: ["configmaps"], resourceNames: [metadata.name] },
  ];
  const policy = { matchConstraints: { resourceRules }, validations: [{ expression: "false" }] };
  const binding = { policyName: metadata.name, validationActions: ["Deny"] };
  await kube.create({ apiVersion, kind: "ValidatingAdmissionPolicy", metadata, spec: policy });
  await kube.create({ apiVersion, kind: "ValidatingAdmissionPolicyBinding", metadata, spec: binding });
  await until("the policy to hold", () =>
    kube.post("/api/v1/namespaces/default/configmaps?dryRun=All", { metadata }).then(
      () => false,
      (error) => error.message.includes("denied"),
    ),
  );
  return () => kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", metadata.name);
}

/** Adds the webhook `policy`, which fails closed and has no server. Gives a function that tries to create a pod. */
export async function blockPods(lab: Lab) {
  const service = { namespace: "default", name: "policy" };
  await lab.kube.create({
    apiVersion: "v1",
    kind: "Service",
    metadata: service,
    spec: { selector: { app: "none" }, ports: [{ port: 443 }] },
  });
  await lab.kube.create({
    apiVersion: "admissionregistration.k8s.io/v1",
    kind: "ValidatingWebhookConfiguration",
    metadata: { name: "policy" },
    webhooks: [
      {
        name: "pods.policy.example.com",
        clientConfig: { service },
        rules: [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }],
        failurePolicy: "Fail",
        sideEffects: "None",
        timeoutSeconds: 2,
        admissionReviewVersions: ["v1"],
      },
    ],
  });
  const pod = { metadata: { name: "refused" }, spec: { containers: [{ name: "main", image: "none" }] } };
  const tryPod = (query = "") => lab.kube.post(`/api/v1/namespaces/default/pods${query}`, pod);
  await until("the webhook to be called", async () =>
    /webhook/.test(await tryPod("?dryRun=All").catch(String)),
  );
  return tryPod;
}
