import { randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { kubeClient, kubeconfigText } from "./kube.ts";
import { createAuthority } from "./pki.ts";

// Only what the product does is of interest: the harness and the cluster's own parts are left out.
const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived", "ResponseStarted"],
  rules: [
    { level: "None", users: ["lab", "system:apiserver", "kubernetes-admin", "kubernetes-super-admin"] },
    { level: "None", users: ["system:kube-controller-manager", "system:kube-scheduler"] },
    {
      level: "None",
      userGroups: ["system:nodes", "system:bootstrappers", "system:serviceaccounts:kube-system"],
    },
    { level: "None", nonResourceURLs: ["/livez", "/readyz"], userGroups: ["system:unauthenticated"] },
    { level: "Metadata" },
  ],
};

/** The CA, the administrators and the audit log of the API server that is to answer at `url`. */
export async function apiAccess(dir: string, url: string) {
  function file(fileName: string, text: string) {
    writeFileSync(join(dir, fileName), text, { mode: 0o600 });
    return join(dir, fileName);
  }
  const ca = await createAuthority(dir);
  const tokens = { lab: randomUUID(), kubemend: randomUUID() };
  const tokenLines = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters`);
  const auditLog = file("audit.log", "");

  const access = {
    url,
    ca,
    kube: kubeClient(url, ca.cert, tokens.lab),
    /** An administrator's, for the product. What it does shows in `requests`. */
    kubeconfig: file("kubeconfig", kubeconfigText(url, ca.cert, { token: tokens.kubemend })),
    /** An administrator's, for tools and stand-ins. */
    labKubeconfig: file("lab.kubeconfig", kubeconfigText(url, ca.cert, { token: tokens.lab })),
    /** Writes a file in the lab's folder, and gives its path. */
    file,
    /** The API server's audit events, oldest first. */
    requests: () =>
      readFileSync(auditLog, "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
  };
  const accessFlags = {
    "token-auth-file": file("tokens.csv", tokenLines.join("\n")),
    "audit-policy-file": file("audit-policy.json", JSON.stringify(auditPolicy)),
    "audit-log-path": auditLog,
  };
  return { access, accessFlags };
}
