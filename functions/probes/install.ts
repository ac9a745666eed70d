import { z } from "zod";
import {
  askWrapper,
  digestFile,
  hostClock,
  listFolder,
  statFiles,
} from "../../shared/clients/commands/install.ts";
import { decodeJson } from "../../shared/clients/kube/decode.ts";
import type { KubeReader } from "../../shared/clients/kube.ts";
import { absent } from "../../shared/domain/evidence.ts";
import { CALICO_GROUPS } from "../../shared/domain/facts/calico.ts";
import {
  accountGrants,
  calicoCrds,
  changedAt,
  fileDigest,
  folderEntries,
  hostFiles,
  NEEDED_CALICO_KINDS,
  objectStamp,
  timeOf,
  wrapperAnswer,
} from "../../shared/domain/facts/install.ts";
import { Metadata } from "../../shared/domain/facts/metadata.ts";
import { defineProbe } from "../worker/probe.ts";

const CALICO_APIS = [
  { group: "crd.projectcalico.org", version: "v1" },
  { group: "projectcalico.org", version: "v3" },
];
const CRDS = { groups: ["apiextensions.k8s.io"], plural: "customresourcedefinitions" };
const rbac = (plural: string) => ({ groups: ["rbac.authorization.k8s.io"], plural });

const Stamped = z.object({ metadata: Metadata });
const Served = z.object({ resources: z.array(z.object({ name: z.string() })) });
const Binding = Stamped.extend({
  roleRef: z.object({ name: z.string() }),
  subjects: z
    .array(z.object({ kind: z.string(), name: z.string(), namespace: z.string().optional() }))
    .nullish(),
});
const Names = z.array(z.string()).default([]);
const Role = Stamped.extend({
  rules: z.array(z.object({ apiGroups: Names, resources: Names, verbs: Names })).nullish(),
});

/** Discovery needs no right, so a cluster without Calico is never `unsure` for want of one. */
async function readCalicoCrds(kube: KubeReader) {
  for (const { group, version } of CALICO_APIS) {
    const answer = await kube.text(`/apis/${group}/${version}`);
    if (answer === absent) continue;
    const { resources } = decodeJson(Served, answer.body, () => `the kinds of ${group}`);
    const served = resources.map(({ name }) => name).filter((name) => !name.includes("/"));
    const needed = served.filter((plural) => NEEDED_CALICO_KINDS.includes(plural));
    const dated = needed.length > 0 ? needed : served.slice(0, 1);
    const crds = await Promise.all(
      dated.map((plural) => kube.get(CRDS, { name: `${plural}.${group}` }, Stamped)),
    );
    const times = crds.map((crd) =>
      crd === absent ? 0 : Math.max(changedAt(crd.metadata), timeOf(crd.metadata.deletionTimestamp)),
    );
    return { served, changedAt: Math.max(0, ...times) };
  }
  return absent;
}

function readsCalico({ rules }: z.infer<typeof Role>): boolean {
  const has = (names: string[], wanted: string[]) =>
    names.some((name) => name === "*" || wanted.includes(name));
  return (rules ?? []).some(
    ({ apiGroups, resources, verbs }) =>
      has(apiGroups, CALICO_GROUPS) && has(resources, ["clusterinformations"]) && has(verbs, ["get"]),
  );
}

async function readGrants(kube: KubeReader, account: { namespace: string; name: string }) {
  const groups = ["system:serviceaccounts", `system:serviceaccounts:${account.namespace}`];
  const user = `system:serviceaccount:${account.namespace}:${account.name}`;
  const bindings = await kube.list(rbac("clusterrolebindings"), Binding);
  const own = (bindings === absent ? [] : bindings).filter(({ subjects }) =>
    subjects?.some(({ kind, name, namespace }) =>
      kind === "ServiceAccount"
        ? name === account.name && namespace === account.namespace
        : name === user || groups.includes(name),
    ),
  );
  return Promise.all(
    own.map(async ({ metadata, roleRef }) => {
      const role = await kube.get(rbac("clusterroles"), { name: roleRef.name }, Role);
      return {
        binding: metadata.name,
        role: roleRef.name,
        roleExists: role !== absent,
        readsCalico: role !== absent && readsCalico(role),
        changedAt: Math.max(changedAt(metadata), role === absent ? 0 : changedAt(role.metadata)),
      };
    }),
  );
}

export const installProbes = [
  defineProbe(calicoCrds, "api", (_, { kube }) => readCalicoCrds(kube)),
  defineProbe(accountGrants, "api", (account, { kube }) => readGrants(kube, account)),
  defineProbe(objectStamp, "api", async (ref, { kube }) => {
    const found = await kube.getObject(ref, Stamped);
    return found === absent ? absent : { changedAt: changedAt(found.metadata) };
  }),
  defineProbe(hostFiles, "node", async ({ place, paths }, { nodes }) => {
    const shell = nodes.shell(place);
    const [files, now] = await Promise.all([shell.run(statFiles(paths)), shell.run(hostClock)]);
    return files.map(({ path, writtenAt }) => ({ path, ageMs: Math.max(0, now - writtenAt) }));
  }),
  defineProbe(fileDigest, "node", ({ place, path }, { nodes }) => nodes.shell(place).run(digestFile(path))),
  defineProbe(folderEntries, "node", ({ place, path }, { nodes }) =>
    nodes.shell(place).run(listFolder(path)),
  ),
  defineProbe(wrapperAnswer, "node", ({ place, folder }, { nodes }) =>
    nodes.shell(place).run(askWrapper(folder)),
  ),
];
