import { z } from "zod";
import { calicoRef, type FelixConfiguration, felixContainer } from "../../../shared/domain/facts/calico.ts";
import type { FelixProfile, FelixVariable } from "../../../shared/domain/facts/felix-agents.ts";
import { lastChange, type Metadata } from "../../../shared/domain/facts/metadata.ts";
import { type DaemonSet, daemonSetRef, selectorOf } from "../../../shared/domain/facts/workloads.ts";
import { Step } from "../../../shared/domain/plan.ts";
import { createObject, setField } from "../../../shared/domain/steps/objects.ts";
import { describeSubject, ObjectRef } from "../../../shared/domain/target.ts";
import { shellWord } from "../../../shared/domain/text.ts";
import { variableFor } from "../cni/felix-setting.ts";
import { Owner, ownerOf } from "../lib/ownership.ts";
import { SETTING, type Switch } from "./switch.ts";

/** How to turn the switch on in one place. */
export const Change = z.object({
  object: ObjectRef,
  /** As it is written at the source: "spec.vxlanEnabled: true". */
  setting: z.string(),
  steps: z.array(Step),
  /** The same by hand. */
  commands: z.array(z.string()),
  /** Felix sees it only once its pod is replaced. */
  rollsPods: z.boolean(),
  owner: Owner.optional(),
  /** Why kubemend cannot make it. */
  obstacle: z.string().optional(),
  lastChange: z.object({ by: z.string(), at: z.string() }).optional(),
});
export type Change = z.infer<typeof Change>;

/** What the changes are worked out from. */
export interface Install {
  /** That of Calico's objects. */
  apiVersion: string;
  configs: FelixConfiguration[];
  agents?: { set: DaemonSet; template: FelixProfile };
}

const ROLLED_FROM = "kubemend.io/rolled-from-generation";

const kubectl = (...words: string[]) => ["kubectl", ...words].map(shellWord).join(" ");
const marksOf = (metadata: Metadata) => ({ owner: ownerOf(metadata), lastChange: lastChange(metadata) });
const FIELD = { setting: "spec.vxlanEnabled: true", rollsPods: false };
const SPEC = { spec: { vxlanEnabled: true } };

function inConfiguration(config: FelixConfiguration): Change {
  const object = calicoRef("FelixConfiguration", config);
  const resource = `felixconfigurations.${config.apiVersion.split("/")[0]}`;
  return {
    object,
    ...FIELD,
    steps: [
      setField({ object, path: ["spec", "vxlanEnabled"], from: config.spec.vxlanEnabled ?? null, to: true }),
    ],
    commands: [kubectl("patch", resource, object.name, "--type", "merge", "-p", JSON.stringify(SPEC))],
    ...marksOf(config.metadata),
  };
}

function newDefault(apiVersion: string): Change {
  const [kind, name] = ["FelixConfiguration", "default"];
  const object = { apiVersion, kind, plural: "felixconfigurations", name };
  const manifest = JSON.stringify({ apiVersion, kind, metadata: { name }, ...SPEC });
  return {
    object,
    ...FIELD,
    steps: [createObject({ object, body: SPEC, purpose: "with vxlanEnabled: true" })],
    commands: [`echo ${shellWord(manifest)} | kubectl create -f -`],
  };
}

function inTemplate(set: DaemonSet, { name, value }: FelixVariable): Change {
  const object = daemonSetRef(set);
  const container = felixContainer(set.spec.template.spec.containers)?.name ?? "calico-node";
  const path = ["spec", "template", "spec", "containers", { name: container }, "env", { name }, "value"];
  return {
    object,
    setting: `${name}=true in the ${container} container`,
    steps: [setField({ object, path, from: value ?? null, to: "true" })],
    commands: [
      kubectl(
        "-n",
        object.namespace ?? "",
        "set",
        "env",
        `daemonset/${object.name}`,
        "-c",
        container,
        `${name}=true`,
      ),
    ],
    rollsPods: true,
    ...marksOf(set.metadata),
  };
}

function inConfigMap(
  set: DaemonSet,
  { metadata, key }: NonNullable<FelixVariable["configMap"]>,
  value: string,
): Change {
  const { namespace = "", name, uid } = metadata;
  const object = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", namespace, name, uid };
  const { metadata: marks, spec } = set.spec.template;
  const users = [...spec.initContainers, ...spec.containers]
    .flatMap(({ env }) => env)
    .filter(
      ({ valueFrom }) => valueFrom?.configMapKeyRef?.name === name && valueFrom.configMapKeyRef.key === key,
    );
  const other = users.find((variable) => variable.name.toLowerCase() !== `felix_${SETTING.toLowerCase()}`);
  if (other) {
    const byHand = inTemplate(set, { name: "FELIX_VXLANENABLED" });
    return {
      ...byHand,
      steps: [],
      obstacle: `The key ${key} of ${describeSubject(object)} also sets ${other.name}.`,
    };
  }
  const roll = setField({
    object: daemonSetRef(set),
    path: ["spec", "template", "metadata", "annotations", ROLLED_FROM],
    from: marks.annotations[ROLLED_FROM] ?? null,
    to: String(set.metadata.generation ?? 0),
  });
  return {
    object,
    setting: `data.${key}: "true"`,
    steps: [
      setField({ object, path: ["data", key], from: value, to: "true" }),
      { ...roll, summary: `Roll the pods of ${describeSubject(daemonSetRef(set))}, so that they read it` },
    ],
    commands: [
      kubectl(
        "-n",
        namespace,
        "patch",
        "configmap",
        name,
        "--type",
        "merge",
        "-p",
        JSON.stringify({ data: { [key]: "true" } }),
      ),
      kubectl("-n", namespace, "rollout", "restart", `daemonset/${set.metadata.name}`),
    ],
    rollsPods: true,
    lastChange: lastChange(metadata),
    owner: ownerOf(metadata) ?? ownerOf(set.metadata),
  };
}

/** Whether the DaemonSet's template no longer has the value that this node's pod runs with. */
export function lagsTemplate({ source }: Switch, { agents }: Install): boolean {
  if (source.layer !== "environment" || !agents) return false;
  return variableFor(agents.template, SETTING)?.value !== source.variable.value;
}

function inEnvironment(
  found: Switch,
  install: Install,
  { set, template }: NonNullable<Install["agents"]>,
): Change {
  const variable = variableFor(template, SETTING) ?? { name: "FELIX_VXLANENABLED" };
  const change = variable.configMap
    ? inConfigMap(set, variable.configMap, variable.value ?? "")
    : inTemplate(set, variable);
  if (set.spec.updateStrategy.type !== "OnDelete") return change;

  const { namespace = "" } = set.metadata;
  const restart = kubectl(
    "-n",
    namespace,
    "delete",
    "pod",
    "-l",
    selectorOf(set),
    "--field-selector",
    `spec.nodeName=${found.name}`,
  );
  const edit = lagsTemplate(found, install) ? [] : change.commands.slice(0, 1);
  return {
    ...change,
    steps: [],
    commands: [...edit, restart],
    obstacle: `${describeSubject(daemonSetRef(set))} has updateStrategy OnDelete, so its pods are replaced only by hand. Do that one node at a time.`,
  };
}

/** True goes into the layer that wins on this node, or into `default` when none does. */
export function changeFor(found: Switch, install: Install): Change {
  const { source } = found;
  if (source.layer === "environment" && install.agents) return inEnvironment(found, install, install.agents);
  const config =
    "config" in source ? source.config : install.configs.find(({ metadata }) => metadata.name === "default");
  return config ? inConfiguration(config) : newDefault(install.apiVersion);
}
