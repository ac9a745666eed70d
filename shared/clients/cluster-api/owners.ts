import { z } from "zod";
import type { BootstrapSource } from "../../domain/facts/machines.ts";
import type { Lister } from "./inventory.ts";
import { CAPI, CLUSTERS, Conditions, isPaused, keyOf, kind, ObjectMeta, Reference } from "./objects.ts";

const TOPOLOGY = `topology.${CAPI}`;

const Progress = z
  .object({
    observedGeneration: z.number().optional(),
    replicas: z.number().optional(),
    updatedReplicas: z.number().optional(),
    upToDateReplicas: z.number().optional(),
    conditions: Conditions,
  })
  .default({});

// Commands may hold secrets, so only these two facts about them leave the schema.
const Commands = z
  .object({ preKubeadmCommands: z.array(z.string()).nullish() })
  .default({})
  .transform(({ preKubeadmCommands: commands }) => ({
    hasCommands: Array.isArray(commands),
    announces: (commands ?? []).some((command) => /\barping\b[^;|&\n]*\s-[a-zA-Z]*[UA]/.test(command)),
  }));

const Workers = z.object({
  kind: z.string(),
  metadata: ObjectMeta,
  spec: z
    .object({
      clusterName: z.string().optional(),
      template: z
        .object({
          spec: z.object({ bootstrap: z.object({ configRef: Reference.optional() }).optional() }).optional(),
        })
        .optional(),
    })
    .default({}),
  status: Progress,
});
const DEPLOYMENTS = kind(CAPI, "machinedeployments", Workers);
const SETS = kind(CAPI, "machinesets", Workers);

const Typed = z.object({ apiVersion: z.string(), kind: z.string(), metadata: ObjectMeta });
const CONTROL_PLANES = kind(
  `controlplane.${CAPI}`,
  "kubeadmcontrolplanes",
  Typed.extend({
    spec: z.object({ kubeadmConfigSpec: Commands.prefault({}) }).prefault({}),
    status: Progress,
  }),
);
const TEMPLATES = kind(
  `bootstrap.${CAPI}`,
  "kubeadmconfigtemplates",
  Typed.extend({
    spec: z.object({ template: z.object({ spec: Commands.prefault({}) }).prefault({}) }).prefault({}),
  }),
);

const clusterOf = ({ labels, ownerReferences }: ObjectMeta) =>
  labels[`${CAPI}/cluster-name`] ?? ownerReferences.find((owner) => owner.kind === "Cluster")?.name;

function isRollingOut({
  metadata,
  status,
}: {
  metadata: ObjectMeta;
  status: z.infer<typeof Progress>;
}): boolean {
  const { replicas = 0, observedGeneration, upToDateReplicas = status.updatedReplicas } = status;
  const is = (type: string, value: string) =>
    status.conditions?.some((one) => one.type === type && one.status === value);
  if (is("RollingOut", "True") || is("MachinesSpecUpToDate", "False")) return true;
  // A spec that its controller has not read yet may start one.
  if (observedGeneration !== undefined && observedGeneration < (metadata.generation ?? 0)) return true;
  return upToDateReplicas !== undefined && upToDateReplicas < replicas;
}

export async function readActivity(list: Lister) {
  const [clusters, deployments, controlPlanes] = await Promise.all([
    list(CLUSTERS),
    list(DEPLOYMENTS),
    list(CONTROL_PLANES),
  ]);
  const rolling = [
    ...deployments.map((owner) => ({ owner, cluster: owner.spec.clusterName })),
    ...controlPlanes.map((owner) => ({ owner, cluster: clusterOf(owner.metadata) })),
  ].filter(({ owner }) => isRollingOut(owner));
  return clusters.map(({ metadata, spec }) => ({
    namespace: metadata.namespace,
    name: metadata.name,
    paused: spec.paused === true || isPaused(metadata),
    rollingOut: rolling
      .filter(
        ({ owner, cluster }) => owner.metadata.namespace === metadata.namespace && cluster === metadata.name,
      )
      .map(({ owner }) => ({ kind: owner.kind, namespace: metadata.namespace, name: owner.metadata.name })),
  }));
}

export async function readBootstrapSources(list: Lister): Promise<BootstrapSource[]> {
  const [clusters, deployments, sets, controlPlanes, templates] = await Promise.all([
    list(CLUSTERS),
    list(DEPLOYMENTS),
    list(SETS),
    list(CONTROL_PLANES),
    list(TEMPLATES),
  ]);
  const workers = [
    ...deployments,
    ...sets.filter(({ metadata }) => !(`${CAPI}/deployment-name` in metadata.labels)),
  ];

  function classOf({ apiVersion, metadata }: z.infer<typeof Typed>): BootstrapSource["clusterClass"] {
    if (!(`${TOPOLOGY}/owned` in metadata.labels)) return undefined;
    const owner = keyOf({ namespace: metadata.namespace, name: clusterOf(metadata) ?? "" });
    const topology = clusters.find((cluster) => keyOf(cluster.metadata) === owner)?.spec.topology;
    const pool = topology?.workers?.machineDeployments?.find(
      ({ name }) => name === metadata.labels[`${TOPOLOGY}/deployment-name`],
    );
    return {
      name: topology?.classRef?.name ?? topology?.class ?? "of its Cluster",
      apiVersion,
      worker: pool?.class,
    };
  }

  const common = (object: z.infer<typeof Typed>) => ({
    namespace: object.metadata.namespace,
    name: object.metadata.name,
    clusterClass: classOf(object),
  });
  return [
    ...templates.map((template): BootstrapSource => {
      const users = workers.filter(({ metadata, spec }) => {
        const name = spec.template?.spec?.bootstrap?.configRef?.name;
        return metadata.namespace === template.metadata.namespace && name === template.metadata.name;
      });
      const usedBy = users.map((user) => ({ kind: user.kind, name: user.metadata.name }));
      return { kind: "KubeadmConfigTemplate", ...common(template), ...template.spec.template.spec, usedBy };
    }),
    ...controlPlanes.map((plane): BootstrapSource => {
      const usedBy = [{ kind: "KubeadmControlPlane", name: plane.metadata.name }];
      return { kind: "KubeadmControlPlane", ...common(plane), ...plane.spec.kubeadmConfigSpec, usedBy };
    }),
  ];
}
