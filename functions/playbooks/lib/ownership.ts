import { z } from "zod";
import type { Metadata } from "../../../shared/domain/facts/metadata.ts";

export const Owner = z.object({
  kind: z.enum(["controller", "helm", "argo-cd", "flux", "kapp", "addon"]),
  /** To go in a sentence: "the Helm release kube-system/calico". */
  name: z.string(),
  /** Where a lasting change is made: "the values of that release". */
  source: z.string(),
});
export type Owner = z.infer<typeof Owner>;

type Marks = Pick<Metadata, "labels" | "annotations" | "ownerReferences"> &
  Partial<Pick<Metadata, "managedFields">>;

const qualified = (namespace: string | undefined, name: string) =>
  namespace ? `${namespace}/${name}` : name;

/** Who would put an object back if it were edited in place. The outermost tool counts: Flux may drive Helm. */
export function ownerOf({
  labels,
  annotations,
  ownerReferences,
  managedFields = [],
}: Marks): Owner | undefined {
  const controller = ownerReferences.find((reference) => reference.controller);
  if (controller) {
    const name = `${controller.kind} ${controller.name}`;
    return { kind: "controller", name: `the controller of ${name}`, source: name };
  }

  for (const [tool, kind] of Object.entries({ helm: "HelmRelease", kustomize: "Kustomization" })) {
    const name = labels[`${tool}.toolkit.fluxcd.io/name`];
    if (!name) continue;
    const owner = `the Flux ${kind} ${qualified(labels[`${tool}.toolkit.fluxcd.io/namespace`], name)}`;
    return { kind: "flux", name: owner, source: `the repository behind ${owner}` };
  }

  // Argo CD's older mark, `app.kubernetes.io/instance`, is also set by charts and by hand, so it proves nothing.
  const application =
    annotations["argocd.argoproj.io/tracking-id"]?.split(":")[0] ?? labels["argocd.argoproj.io/instance"];
  if (application || managedFields.some(({ manager }) => manager?.startsWith("argocd-"))) {
    const known = application ?? labels["app.kubernetes.io/instance"];
    const owner = known ? `the Argo CD application ${known}` : "Argo CD";
    return { kind: "argo-cd", name: owner, source: `the repository behind ${owner}` };
  }

  if ("kapp.k14s.io/app" in labels)
    return { kind: "kapp", name: "kapp", source: "the values of its Carvel package or kapp application" };

  const release = annotations["meta.helm.sh/release-name"];
  if (release || labels["app.kubernetes.io/managed-by"] === "Helm") {
    const namespace = annotations["meta.helm.sh/release-namespace"];
    const owner = release ? `the Helm release ${qualified(namespace, release)}` : "Helm";
    // RKE2 installs its own charts anew at each start, and takes their values only from this object.
    const source = release?.startsWith("rke2-")
      ? `the HelmChartConfig kube-system/${release}`
      : `the values of ${release ? owner : "its Helm release"}`;
    return { kind: "helm", name: owner, source };
  }

  const addon = annotations["objectset.rio.cattle.io/owner-name"];
  if (addon)
    return { kind: "addon", name: `the add-on ${addon}`, source: `the manifest of the add-on ${addon}` };
  if (labels["addonmanager.kubernetes.io/mode"] === "Reconcile") {
    return { kind: "addon", name: "the add-on manager", source: "the add-on's manifest" };
  }
  return undefined;
}
