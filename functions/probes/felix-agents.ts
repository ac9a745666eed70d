import { z } from "zod";
import type { KubeReader } from "../../shared/clients/kube.ts";
import { type Absent, absent } from "../../shared/domain/evidence.ts";
import { calicoNodeSet, felixContainer } from "../../shared/domain/facts/calico.ts";
import {
  type FelixProfile,
  type FelixVariable,
  felixAgents,
} from "../../shared/domain/facts/felix-agents.ts";
import { Condition, Metadata, MetadataWithFieldSets } from "../../shared/domain/facts/metadata.ts";
import { Container, daemonSets, isHarmless, selectorOf } from "../../shared/domain/facts/workloads.ts";
import { Failure } from "../../shared/domain/failure.ts";
import { defineProbe } from "../worker/probe.ts";

const AgentPod = z.object({
  metadata: Metadata.pick({ deletionTimestamp: true }),
  spec: z.object({ nodeName: z.string().optional(), containers: z.array(Container) }),
  status: z
    .object({ conditions: z.array(Condition.pick({ type: true, status: true })).default([]) })
    .prefault({}),
});

const ConfigMap = z.object({
  metadata: MetadataWithFieldSets,
  data: z.record(z.string(), z.string()).default({}),
});
type ReadConfigMap = (name: string) => Promise<z.infer<typeof ConfigMap> | Absent | "forbidden">;

const isFelix = (name: string) => /^felix_/i.test(name);
const coversConfigFile = (path: string) => "/etc/calico/felix.cfg/".startsWith(`${path.replace(/\/$/, "")}/`);
const mayStartFelixName = (prefix: string) => isFelix(prefix) || "felix_".startsWith(prefix.toLowerCase());

function configMapReader(kube: KubeReader, namespace: string | undefined): ReadConfigMap {
  const seen = new Map<string, ReturnType<ReadConfigMap>>();
  const read: ReadConfigMap = (name) =>
    kube
      .get({ groups: [""], plural: "configmaps" }, { namespace, name }, ConfigMap)
      .catch((error: unknown) => {
        // Most such variables set the MTU, so a refusal matters only to whoever asks for one of them.
        if (error instanceof Failure && error.kind === "denied") return "forbidden";
        throw error;
      });
  return (name) => {
    const found = seen.get(name) ?? read(name);
    seen.set(name, found);
    return found;
  };
}

const forbidden = (name: string) => `the ConfigMap ${name}, which kubemend may not read`;

function fromConfigMap(
  name: string,
  { metadata, data }: z.infer<typeof ConfigMap>,
  key: string,
): FelixVariable {
  if (!isHarmless(name)) return { name, hiddenIn: `the ConfigMap ${metadata.name}` };
  return { name, value: data[key], configMap: { metadata, key } };
}

async function resolve(variable: Container["env"][number], readMap: ReadConfigMap): Promise<FelixVariable[]> {
  const { name, value = "", withheld, valueFrom } = variable;
  if (valueFrom?.configMapKeyRef) {
    const { name: mapName, key } = valueFrom.configMapKeyRef;
    const map = await readMap(mapName);
    if (map === "forbidden") return [{ name, hiddenIn: forbidden(mapName) }];
    return map !== absent && key in map.data ? [fromConfigMap(name, map, key)] : [];
  }
  if (valueFrom?.secretKeyRef) return [{ name, hiddenIn: `the Secret ${valueFrom.secretKeyRef.name}` }];
  const workedOutAtStart = valueFrom !== undefined || value.includes("$(");
  return [withheld || workedOutAtStart ? { name, hiddenIn: `the variable ${name}` } : { name, value }];
}

async function profileOf(container: Container | undefined, readMap: ReadConfigMap): Promise<FelixProfile> {
  const profile: FelixProfile = { image: container?.image ?? "", variables: [], blindSpots: [] };
  for (const { prefix = "", configMapRef, secretRef } of container?.envFrom ?? []) {
    if (!mayStartFelixName(prefix)) continue;
    if (secretRef) profile.blindSpots.push(`the Secret ${secretRef.name}`);
    if (!configMapRef) continue;
    const map = await readMap(configMapRef.name);
    if (map === "forbidden") profile.blindSpots.push(forbidden(configMapRef.name));
    else if (map !== absent) {
      const keys = Object.keys(map.data).filter((key) => isFelix(prefix + key));
      profile.variables.push(...keys.map((key) => fromConfigMap(prefix + key, map, key)));
    }
  }
  for (const variable of container?.env ?? []) {
    if (isFelix(variable.name)) profile.variables.push(...(await resolve(variable, readMap)));
  }
  const mount = container?.volumeMounts.find(({ mountPath }) => coversConfigFile(mountPath));
  if (mount) profile.blindSpots.push(`/etc/calico/felix.cfg, which the volume ${mount.name} covers`);
  return profile;
}

export const felixAgentsProbe = defineProbe(felixAgents, "api", async (_, { kube, read }) => {
  const sets = await read(daemonSets());
  const set = sets === absent ? undefined : calicoNodeSet(sets);
  if (!set) return absent;

  const { namespace } = set.metadata;
  const readMap = configMapReader(kube, namespace);
  const pods = await kube.list({ groups: [""], plural: "pods" }, AgentPod, {
    namespace,
    labelSelector: selectorOf(set),
  });
  const groups = new Map<string, { profile: FelixProfile; agents: { node: string; ready: boolean }[] }>();
  for (const { metadata, spec, status } of pods === absent ? [] : pods) {
    if (!spec.nodeName || metadata.deletionTimestamp) continue;
    const profile = await profileOf(felixContainer(spec.containers), readMap);
    const key = JSON.stringify(profile);
    const group = groups.get(key) ?? { profile, agents: [] };
    const ready = status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
    group.agents.push({ node: spec.nodeName, ready });
    groups.set(key, group);
  }
  const template = await profileOf(felixContainer(set.spec.template.spec.containers), readMap);
  return { template, groups: [...groups.values()] };
});
