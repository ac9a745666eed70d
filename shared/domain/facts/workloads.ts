import { z } from "zod";
import { defineFact } from "../evidence.ts";
import type { ObjectRef } from "../target.ts";
import { clipMiddle } from "../text.ts";
import { Condition, keeping, Metadata, MetadataWithFieldSets } from "./metadata.ts";
import { LabelSelector } from "./network-policy.ts";

// Anyone may put a password in a variable or a flag, so only settings known to be harmless keep their values.
const NETWORK_VARIABLE =
  /^(FELIX_|CALICO_|CNI_|FLANNELD?_|IP6?(_|$)|CLUSTER_TYPE$|DATASTORE_TYPE$|NO_DEFAULT_POOLS$|KUBERNETES_SERVICE_|vip_|address$|cp_enable$)/i;
const SECRET_VARIABLE = /key|token|pass|secret|credential|cert|network_config/i;
const NETWORK_FLAG =
  /^--?(iface|localip|conf|proxy-mode|healthz|kube-subnet-mgr|ip-masq|k8sConfigPath)[\w-]*(=|$)/;

const Source = z.object({ name: z.string().default(""), optional: z.boolean().optional() });
const KeySource = Source.extend({ key: z.string() });

const Variable = z
  .object({
    name: z.string(),
    value: z.string().optional(),
    /** It has a value, which was left out of the evidence. */
    withheld: z.boolean().optional(),
    valueFrom: z
      .object({
        configMapKeyRef: KeySource,
        secretKeyRef: KeySource,
        fieldRef: z.object({ fieldPath: z.string() }),
      })
      .partial()
      .optional(),
  })
  .overwrite((variable) =>
    variable.value === undefined || isHarmless(variable.name)
      ? variable
      : { name: variable.name, withheld: true },
  );

export function isHarmless(variableName: string): boolean {
  return NETWORK_VARIABLE.test(variableName) && !SECRET_VARIABLE.test(variableName);
}

const Flags = z
  .array(z.string())
  .default([])
  .transform((words) => words.filter((word) => NETWORK_FLAG.test(word)));

export const Container = z.object({
  name: z.string(),
  image: z.string().default(""),
  /** Only the flags that choose an interface, a mode or a config file. */
  command: Flags,
  args: Flags,
  env: z.array(Variable).default([]),
  envFrom: z
    .array(z.object({ prefix: z.string(), configMapRef: Source, secretRef: Source }).partial())
    .default([]),
  resources: z.object({ requests: z.record(z.string(), z.string()).optional() }).optional(),
  volumeMounts: z.array(z.object({ name: z.string(), mountPath: z.string() })).default([]),
});
export type Container = z.infer<typeof Container>;

const PodSpec = z.object({
  nodeName: z.string().optional(),
  hostNetwork: z.boolean().optional(),
  serviceAccountName: z.string().optional(),
  hostAliases: z.array(z.object({ ip: z.string(), hostnames: z.array(z.string()).default([]) })).optional(),
  containers: z.array(Container).default([]),
  initContainers: z.array(Container).default([]),
  volumes: z
    .array(
      z.object({
        name: z.string(),
        hostPath: z.object({ path: z.string() }).optional(),
        configMap: Source.optional(),
      }),
    )
    .default([]),
});

const Requirement = z.object({
  key: z.string(),
  operator: z.string(),
  values: z.array(z.string()).optional(),
});
const NodeTerm = z
  .object({ matchExpressions: z.array(Requirement), matchFields: z.array(Requirement) })
  .partial();
const NodeAffinity = z.object({
  requiredDuringSchedulingIgnoredDuringExecution: z
    .object({ nodeSelectorTerms: z.array(NodeTerm) })
    .optional(),
});

const PodTerm = z.object({
  labelSelector: LabelSelector.nullish(),
  topologyKey: z.string(),
  namespaces: z.array(z.string()).optional(),
  namespaceSelector: LabelSelector.nullish(),
});
export type PodTerm = z.infer<typeof PodTerm>;
const PodAffinity = z.object({ requiredDuringSchedulingIgnoredDuringExecution: z.array(PodTerm).optional() });

const Scheduling = z
  .object({
    schedulerName: z.string(),
    resources: Container.shape.resources,
    nodeSelector: z.record(z.string(), z.string()),
    affinity: z
      .object({ nodeAffinity: NodeAffinity, podAffinity: PodAffinity, podAntiAffinity: PodAffinity })
      .partial(),
    tolerations: z.array(
      z.object({ key: z.string(), operator: z.string(), value: z.string(), effect: z.string() }).partial(),
    ),
  })
  .partial();

const Message = z.string().overwrite((text) => clipMiddle(text, 900));
const Time = z.string().nullish();

const ContainerState = z
  .object({
    waiting: z.object({ reason: z.string(), message: Message }).partial(),
    running: z.object({ startedAt: Time }),
    terminated: z
      .object({
        exitCode: z.number(),
        reason: z.string().optional(),
        message: Message.optional(),
        startedAt: Time,
        finishedAt: Time,
      })
      // Only the runtime's own words are kept. Any other message is the workload's, and may be the end of its log.
      .overwrite(({ message, ...rest }) => (rest.reason === "StartError" ? { ...rest, message } : rest)),
  })
  .partial()
  .default({});

const ContainerStatus = z.object({
  name: z.string(),
  ready: z.boolean().default(false),
  restartCount: z.number().default(0),
  containerID: z.string().optional(),
  state: ContainerState,
  lastState: ContainerState,
});

export const Pod = z.object({
  metadata: Metadata.omit({ managedFields: true }).extend({
    annotations: keeping((key) =>
      /^(kubernetes\.io\/config\.|cni\.projectcalico\.org\/|kubemend\.io\/)/.test(key),
    ),
  }),
  spec: PodSpec.extend(Scheduling.shape).prefault({}),
  status: z
    .object({
      phase: z.string().optional(),
      reason: z.string().optional(),
      message: Message.optional(),
      podIP: z.string().optional(),
      startTime: Time,
      conditions: z.array(Condition).default([]),
      containerStatuses: z.array(ContainerStatus).default([]),
      initContainerStatuses: z.array(ContainerStatus).default([]),
    })
    .prefault({}),
});
export type Pod = z.infer<typeof Pod>;

const Count = z.number().default(0);

export const DaemonSet = z.object({
  metadata: MetadataWithFieldSets,
  spec: z.object({
    selector: z.object({ matchLabels: z.record(z.string(), z.string()).default({}) }).prefault({}),
    updateStrategy: z
      .object({
        type: z.string().default("RollingUpdate"),
        rollingUpdate: z.object({ maxUnavailable: z.union([z.number(), z.string()]).optional() }).optional(),
      })
      .prefault({}),
    template: z.object({
      metadata: z.object({ annotations: keeping((key) => key.startsWith("kubemend.io/")) }).prefault({}),
      spec: PodSpec,
    }),
  }),
  status: z
    .object({
      observedGeneration: Count,
      desiredNumberScheduled: Count,
      currentNumberScheduled: Count,
      updatedNumberScheduled: Count,
      numberReady: Count,
      numberAvailable: Count,
    })
    .prefault({}),
});
export type DaemonSet = z.infer<typeof DaemonSet>;

export const Event = z.object({
  metadata: z.object({ creationTimestamp: Time }).prefault({}),
  involvedObject: z
    .object({ kind: z.string(), namespace: z.string(), name: z.string(), uid: z.string() })
    .partial(),
  type: z.string().optional(),
  reason: z.string().default(""),
  message: Message.default(""),
  count: z.number().optional(),
  source: z.object({ component: z.string(), host: z.string() }).partial().default({}),
  reportingInstance: z.string().optional(),
  firstTimestamp: Time,
  lastTimestamp: Time,
  eventTime: Time,
  series: z.object({ lastObservedTime: Time }).nullish(),
});
export type Event = z.infer<typeof Event>;

const Selection = z
  .object({ namespace: z.string(), labelSelector: z.string(), fieldSelector: z.string() })
  .partial();

function describeSelection(
  what: string,
  { namespace, labelSelector, fieldSelector }: z.infer<typeof Selection>,
) {
  const selectors = [labelSelector, fieldSelector].filter(Boolean).join(",");
  return `the ${what}${namespace ? ` in ${namespace}` : ""}${selectors ? ` with ${selectors}` : ""}`;
}

export const daemonSets = defineFact({
  name: "daemon-sets",
  args: z.void(),
  value: z.array(DaemonSet),
  describe: () => "the cluster's DaemonSets",
});

/** Always narrow it: a large cluster has tens of thousands. */
export const pods = defineFact({
  name: "pods",
  args: Selection,
  value: z.array(Pod),
  describe: (selection) => describeSelection("pods", selection),
});

/** Every pod of one node. All playbooks share this one request. */
export const podsOn = (node: string) => pods({ fieldSelector: `spec.nodeName=${node}` });

export function selectorOf({
  spec,
}: {
  spec: { selector?: { matchLabels: Record<string, string> } };
}): string {
  const labels = Object.entries(spec.selector?.matchLabels ?? {}).map(([key, value]) => `${key}=${value}`);
  return labels.join(",");
}

/** A DaemonSet's pods, on all nodes. */
export const podsOf = (set: DaemonSet) =>
  pods({ namespace: set.metadata.namespace, labelSelector: selectorOf(set) });

/** The newest 200 that match, newest first. */
export const events = defineFact({
  name: "events",
  args: Selection,
  value: z.array(Event),
  describe: (selection) => describeSelection("events", selection),
});

/** In epoch milliseconds. */
export function lastSeen({ series, lastTimestamp, eventTime, metadata }: Event): number {
  return (
    Date.parse(series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? metadata.creationTimestamp ?? "") ||
    0
  );
}

export function isPodReady({ metadata, status }: Pod): boolean {
  const ready = status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
  return ready && !metadata.deletionTimestamp;
}

export function belongsTo(pod: Pod, owner: { metadata: { uid: string } }): boolean {
  return pod.metadata.ownerReferences.some(({ uid }) => uid === owner.metadata.uid);
}

/** Whether every pod runs the present template. They need not be ready. */
export function isRolledOut({ metadata, status }: DaemonSet): boolean {
  const seen = status.observedGeneration >= (metadata.generation ?? 0);
  return seen && status.updatedNumberScheduled >= status.desiredNumberScheduled;
}

export function podRef({ metadata: { namespace, name, uid } }: Pod): ObjectRef {
  return { apiVersion: "v1", kind: "Pod", plural: "pods", namespace, name, uid };
}

export function daemonSetRef({ metadata: { namespace, name, uid } }: DaemonSet): ObjectRef {
  return { apiVersion: "apps/v1", kind: "DaemonSet", plural: "daemonsets", namespace, name, uid };
}
