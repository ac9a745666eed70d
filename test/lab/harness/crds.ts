import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { condition } from "./kube.ts";
import type { Lab } from "./lab.ts";
import { until } from "./process.ts";

const sharedCrds = join(import.meta.dirname, "../../../../shared/data/crds");

/** The vendor's own CRDs in a folder of ../shared/data/crds, or undefined when that is absent. */
export function vendorCrds(folder: string, filePrefix = "") {
  const dir = join(sharedCrds, folder);
  if (!existsSync(dir)) return undefined;
  return readdirSync(dir)
    .filter((file) => file.includes("_") && file.startsWith(filePrefix))
    .map((file) => parse(readFileSync(join(dir, file), "utf8")));
}

/** A CRD that accepts any fields. */
export function minimalCrd(group: string, version: string, kind: string, scope = "Cluster") {
  const plural = `${kind.toLowerCase()}s`.replace(/ys$/, "ies");
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema }],
    },
  };
}

export async function installCrds(lab: Lab, crds) {
  await Promise.all(
    crds.map(async ({ status: _, ...crd }) => {
      await lab.kube.apply(crd);
      const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${crd.metadata.name}`;
      await until(path, async () => condition(await lab.kube.get(path), "Established")?.status === "True");
    }),
  );
}
