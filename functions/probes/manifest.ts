import { z } from "zod";
import { readText } from "../../shared/config/text.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { type ManifestObject, manifestGaps, versionInImage } from "../../shared/domain/facts/install.ts";
import { DaemonSet } from "../../shared/domain/facts/workloads.ts";
import { Failure, messageOf } from "../../shared/domain/failure.ts";
import { describeSubject } from "../../shared/domain/target.ts";
import { defineProbe } from "../worker/probe.ts";

/** A Secret would end up in the journal, and only calico-node may write ClusterInformation. */
const NEVER_CREATED = ["Secret", "ClusterInformation"];

const FIRST = ["Namespace", "CustomResourceDefinition", "ServiceAccount", "ClusterRole", "Role"];
/** Workloads come last, so that they find all that they need. */
const LAST = ["DaemonSet", "Deployment"];
const NAMESPACED =
  /^(ServiceAccount|ConfigMap|Secret|Service|Role|RoleBinding|DaemonSet|Deployment|PodDisruptionBudget)$/;

const Entry = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string(), namespace: z.string().optional() }),
});
const List = z.object({ kind: z.string().endsWith("List"), items: z.array(z.unknown()) });

const rank = ({ object: { kind } }: ManifestObject) =>
  FIRST.includes(kind) ? FIRST.indexOf(kind) : FIRST.length + 1 + LAST.indexOf(kind);

const pluralOf = (kind: string) =>
  `${kind
    .toLowerCase()
    .replace(/([^aeiou])y$/, "$1ie")
    .replace(/s$/, "se")}s`;

async function readManifest(file: string): Promise<ManifestObject[]> {
  const unusable = (problem: string) =>
    new Failure(
      "refused",
      `Cannot use the manifest ${file}: ${problem}`,
      "Correct it, or calico-install's manifestFile.",
    );
  const text = await readText(file).catch((error: unknown) => {
    throw unusable(messageOf(error));
  });
  const { default: yaml } = await import("yaml");
  // Kubernetes reads YAML 1.1, in which 0644 is octal.
  const entries = yaml.parseAllDocuments(text, { version: "1.1", uniqueKeys: false }).flatMap((document) => {
    const [error] = document.errors;
    if (error) throw unusable(`line ${error.linePos?.[0].line ?? 1} is not valid YAML`);
    const value: unknown = JSON.parse(JSON.stringify(document.toJS() ?? null));
    return List.safeParse(value).data?.items ?? (value === null ? [] : [value]);
  });
  return entries.map((entry, index) => {
    const parsed = Entry.safeParse(entry).data;
    if (!parsed) throw unusable(`object ${index + 1} lacks an apiVersion, a kind or a name`);
    const { status: _status, ...body } = parsed;
    const { apiVersion, kind, metadata } = parsed;
    if (NAMESPACED.test(kind) && !metadata.namespace)
      throw unusable(`${kind} ${metadata.name} has no namespace`);
    const namespace = /^(Cluster|CustomResource|Namespace$)/.test(kind) ? undefined : metadata.namespace;
    return { object: { apiVersion, kind, plural: pluralOf(kind), name: metadata.name, namespace }, body };
  });
}

function versionOf(objects: ManifestObject[]): string | undefined {
  const containers = objects.flatMap(({ object, body }) =>
    object.kind === "DaemonSet"
      ? (DaemonSet.shape.spec.safeParse(body.spec).data?.template.spec.containers ?? [])
      : [],
  );
  return versionInImage(containers.find(({ name }) => name === "calico-node")?.image ?? "");
}

export const manifestProbe = defineProbe(manifestGaps, "api", async ({ file }, { kube }) => {
  const objects = await readManifest(file);
  const lacking: ManifestObject[] = [];
  for (const entry of objects) {
    // Reading a Secret is a right that kubemend should not need.
    if (entry.object.kind === "Secret" || (await kube.getObject(entry.object, z.object({}))) === absent)
      lacking.push(entry);
  }
  const isLeftOut = ({ object }: ManifestObject) => NEVER_CREATED.includes(object.kind);
  return {
    version: versionOf(objects),
    missing: lacking.filter((entry) => !isLeftOut(entry)).toSorted((a, b) => rank(a) - rank(b)),
    leftOut: lacking.filter(isLeftOut).map(({ object }) => describeSubject(object)),
  };
});
