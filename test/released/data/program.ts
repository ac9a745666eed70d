// A user's program, written against the release. It uses every export. Never edit it to make it compile.
import assert from "node:assert/strict";
import {
  absent,
  again,
  all,
  attempt,
  cordon,
  daemonSets,
  definePlaybook,
  disproved,
  drain,
  type Evidence,
  events,
  expected,
  failed,
  fault,
  forEach,
  healthy,
  type Inquiry,
  isPodReady,
  isReady,
  missing,
  type Node,
  nodeRef,
  nodes,
  notApplicable,
  objectField,
  type Pod,
  podRef,
  pods,
  podsOn,
  podTraffic,
  present,
  proved,
  read,
  readList,
  restartPod,
  restartUnit,
  runJob,
  setField,
  skipped,
  tryPlaybook,
  tryProof,
  uncordon,
  units,
  unproved,
  unsure,
  z,
} from "kubemend";

type Time = string | null | undefined;

/** The type, with its optional keys required at every depth: without that, one that is removed would go unseen. */
type Whole<T> = T extends object ? { [Key in keyof T]-?: Whole<T[Key]> } : T;

/** Compiles only if the value has every field of this type, and has not decayed to `any`. */
const fits =
  <Wanted>() =>
  <Given extends Wanted>(
    _value: Given,
    ..._proof: 0 extends 1 & Given ? [never] : Whole<Given> extends Whole<Wanted> ? [] : [never]
  ) => {};

interface Subject {
  kind: string;
  name: string;
  namespace?: string;
  uid?: string;
  apiVersion?: string;
  plural?: string;
}
type ObjectRef = Subject & { apiVersion: string; plural: string };
interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: Time;
}
interface Metadata {
  name: string;
  namespace?: string;
  uid: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels: Record<string, string>;
  annotations: Record<string, string>;
  ownerReferences: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
}
interface Container {
  name: string;
  image: string;
  command: string[];
  args: string[];
  env: {
    name: string;
    value?: string;
    withheld?: boolean;
    valueFrom?: {
      configMapKeyRef?: { name: string; key: string };
      secretKeyRef?: { name: string; key: string };
      fieldRef?: { fieldPath: string };
    };
  }[];
  envFrom: { prefix?: string; configMapRef?: { name: string }; secretRef?: { name: string } }[];
  volumeMounts: { name: string; mountPath: string }[];
}
interface PodSpec {
  nodeName?: string;
  hostNetwork?: boolean;
  serviceAccountName?: string;
  hostAliases?: { ip: string; hostnames: string[] }[];
  containers: Container[];
  initContainers: Container[];
  volumes: { name: string; hostPath?: { path: string }; configMap?: { name: string; optional?: boolean } }[];
}
interface ContainerState {
  waiting?: { reason?: string; message?: string };
  running?: { startedAt?: Time };
  terminated?: { exitCode: number; reason?: string; startedAt?: Time; finishedAt?: Time };
}
interface ContainerStatus {
  name: string;
  ready: boolean;
  restartCount: number;
  containerID?: string;
  state: ContainerState;
  lastState: ContainerState;
}
interface Path {
  from: string;
  to: string;
  path: string;
  works: boolean;
}
interface Notes {
  about?: string[];
  evidence?: string[];
  warnings?: string[];
  table?: { columns: string[]; rows: string[][] };
  paths?: Path[];
  lastChange?: { by: string; at: string };
}
interface Step {
  action: string;
  input?: unknown;
  undoable: boolean;
  summary: string;
  node?: string;
  object?: ObjectRef;
  disruptive?: boolean;
  change?: { path: string; from: string | null; to: string | null };
}
interface Context {
  cluster: string;
  nodes: string[];
  now: number;
  thorough: boolean;
  requested: string[];
  targets: {
    cluster: string;
    kind: string;
    name: string;
    uid?: string;
    machine?: { namespace: string; name: string };
    address?: string;
  }[];
  signals: { source: string; name: string; labels: Record<string, string>; node?: string }[];
  settings: { unit: string };
}

function* readEverything(name: string): Inquiry<{ node: Node; pod: Pod }> {
  const [[node], [pod], [set], [event], [unit]] = yield* all([
    readList(nodes()),
    readList(podsOn(name)),
    readList(daemonSets()),
    readList(events({ namespace: "shop", fieldSelector: "type=Warning" })),
    readList(units({ node: name, names: ["kubelet"] })),
  ]);
  fits<{
    metadata: Metadata;
    spec: {
      podCIDR?: string;
      providerID?: string;
      unschedulable?: boolean;
      taints: { key: string; effect: string; timeAdded?: Time }[];
    };
    status: {
      addresses: { type: string; address: string }[];
      conditions: Condition[];
      nodeInfo: {
        kubeletVersion?: string;
        containerRuntimeVersion?: string;
        kernelVersion?: string;
        operatingSystem?: string;
        systemUUID?: string;
      };
    };
  }>()(node);
  fits<{
    metadata: Metadata;
    spec: PodSpec;
    status: {
      phase?: string;
      reason?: string;
      podIP?: string;
      startTime?: Time;
      conditions: Condition[];
      containerStatuses: ContainerStatus[];
      initContainerStatuses: ContainerStatus[];
    };
  }>()(pod);
  fits<{
    metadata: Metadata & { managedFields: { manager?: string; time?: string; subresource?: string }[] };
    spec: {
      selector: { matchLabels: Record<string, string> };
      updateStrategy: { type: string; rollingUpdate?: { maxUnavailable?: number | string } };
      template: { metadata: { annotations: Record<string, string> }; spec: PodSpec };
    };
    status: Record<
      | "observedGeneration"
      | "desiredNumberScheduled"
      | "currentNumberScheduled"
      | "updatedNumberScheduled"
      | "numberReady"
      | "numberAvailable",
      number
    >;
  }>()(set);
  fits<{
    metadata: { creationTimestamp?: Time };
    involvedObject: { kind?: string; namespace?: string; name?: string; uid?: string };
    type?: string;
    reason: string;
    message: string;
    count?: number;
    source: { component?: string; host?: string };
    reportingInstance?: string;
    firstTimestamp?: Time;
    lastTimestamp?: Time;
    eventTime?: Time;
    series?: { lastObservedTime?: Time } | null;
  }>()(event);
  fits<
    Record<
      "name" | "loadState" | "activeState" | "subState" | "result" | "fileState" | "invocation",
      string
    > & { restarts: number }
  >()(unit);
  assert.deepEqual([set.status.numberReady, event.reason, unit.activeState], [0, "BackOff", "failed"]);

  const second: Evidence<Node[]> = yield* attempt(again(nodes(), 1000));
  assert.equal(second.state === "present" && second.value[0].metadata.name, "n1");
  const denied = yield* attempt(pods({ namespace: "secret", labelSelector: "app=x" }));
  assert(denied.state === "failed");
  fits<{ reason: string; remedy: string; transient?: boolean }>()(denied);
  return { node, pod };
}

const playbook = definePlaybook({
  name: "stuck-node",
  title: "A node is stuck",
  layer: "runtime",
  explains: ["symptom"],
  examines: ["cluster", "machine", "host"],
  settings: z.strictObject({ unit: z.string().default("kubelet") }),
  detail: z.object({ node: z.custom<ObjectRef>(), pod: z.custom<ObjectRef>() }),
  wants: ({ source, name, labels, node }) =>
    source === "alertmanager" && name === labels.alertname && node !== undefined,
  *diagnose(context) {
    fits<Context>()(context);
    if (!context.thorough) return skipped("Nothing calls for it");
    return yield* forEach(context.nodes, function* (name) {
      if (name === "windows") return notApplicable("Not Linux", { about: [name] });
      if (name === "new") return expected("Still joining", { lookAgainInMs: 1000 });
      const { node, pod } = yield* readEverything(name);
      const field = yield* read(objectField({ object: nodeRef(node), path: ["spec", "unschedulable"] }));
      if (field === absent) {
        return unsure("It has gone", "Look again", {
          lookAgainInMs: 1000,
          cause: "gone",
          subject: nodeRef(node),
          instructions: ["Wait"],
          permanentFix: "None",
        });
      }
      fits<{ uid: string; value: unknown }>()(field);
      if (isReady(node) && isPodReady(pod))
        return healthy("It is ready", { provisional: true, lookAgainInMs: 1000 });
      return fault("stuck", {
        subject: nodeRef(node),
        summary: "It is stuck",
        detail: { node: nodeRef(node), pod: podRef(pod) },
        ...notes,
      });
    });
  },
  plan(found, context) {
    fits<
      Notes & {
        verdict: "fault";
        cause: string;
        subject: Subject;
        summary: string;
        detail: { node: ObjectRef };
      }
    >()(found);
    fits<Context>()(context);
    const { node, pod } = found.detail;
    return {
      steps: [
        cordon({ node }),
        drain({ node, deleteEmptyDirData: true }),
        restartUnit({ node: node.name, unit: context.settings.unit, invocation: "1" }),
        runJob({
          node: node.name,
          namespace: "shop",
          image: "busybox",
          command: ["true"],
          serviceAccount: "default",
          hostNetwork: true,
          timeoutSeconds: 60,
        }),
        restartPod({ pod, node: node.name, disruptive: true }),
        setField({
          object: pod,
          path: ["spec", "containers", { name: "app" }, "image"],
          from: null,
          to: "app:2",
        }),
        uncordon({ node }),
      ],
      risk: "approve",
      ends: "mitigated",
      permanentFix: "Replace it",
      instructions: ["Watch it"],
      cautions: ["It drains"],
      once: true,
      reviewAfterMs: 1000,
    };
  },
  *stillHolds({ subject }, { nodes: sample }) {
    return sample.includes(subject.name) && (yield* read(nodes())) !== absent;
  },
  *verify(_, context) {
    fits<Context & { appliedAt: number; memo: unknown }>()(context);
    if (context.memo === undefined)
      return unproved("Too early", { retryInMs: context.now - context.appliedAt, newPods: true, memo: 1 });
    const paths = yield* podTraffic(["n1", "n2"]);
    fits<Path[]>()(paths);
    return paths.every(({ works }) => works)
      ? proved("It flows", { paths, evidence: ["Pings"] })
      : disproved("It does not flow", { paths, final: true });
  },
  proofTimeMs: (_, { unit }) => unit.length,
  retire: {
    plan: () => ({ permanentFix: "None", instructions: ["Remove it"] }),
    *verify() {
      yield* read(nodes());
      return proved("It is not needed");
    },
  },
});
fits<{ name: string; title: string; layer: string }>()(playbook);

const notes = {
  about: ["n1"],
  evidence: ["Seen"],
  warnings: ["Mind"],
  table: { columns: ["a"], rows: [["b"]] },
  paths: [{ from: "n1", to: "n2", path: "pod ICMP", works: false }],
  lastChange: { by: "helm", at: "2020-01-01T00:00:00Z" },
};

// Users build these in their own tests, so a field that is added to either type must be optional.
const metadata = (name: string) => ({
  name,
  uid: `uid-${name}`,
  labels: {},
  annotations: {},
  ownerReferences: [],
});
const nodeThat = (status: string): Node => ({
  metadata: metadata("n1"),
  spec: { taints: [] },
  status: { addresses: [], conditions: [{ type: "Ready", status }], nodeInfo: {} },
});
const readyPod: Pod = {
  metadata: { ...metadata("app"), namespace: "shop" },
  spec: { containers: [], initContainers: [], volumes: [] },
  status: {
    conditions: [{ type: "Ready", status: "True" }],
    containerStatuses: [],
    initContainerStatuses: [],
  },
};

type Answers = Parameters<typeof tryPlaybook>[1];
const answers: Answers = [
  [nodes, present([nodeThat("False")])],
  [pods, failed("Forbidden", "Grant it")],
  [podsOn("n1"), present([readyPod])],
  [daemonSets, present([{ metadata: metadata("agent"), spec: { template: { spec: {} } } }])],
  [events, present([{ involvedObject: {}, reason: "BackOff" }])],
  [
    units,
    present([
      {
        name: "kubelet",
        loadState: "loaded",
        activeState: "failed",
        subState: "failed",
        result: "exit-code",
        restarts: 0,
        fileState: "enabled",
        invocation: "1",
      },
    ]),
  ],
  [objectField, (_args, { kind }) => present({ uid: kind, value: null })],
];

const trial = tryPlaybook(playbook, answers, {
  cluster: "prod",
  nodes: ["n1"],
  now: 0,
  thorough: true,
  requested: ["stuck-node"],
  settings: { unit: "containerd" },
  targets: [{ cluster: "prod", kind: "node", name: "n1" }],
  signals: [{ source: "alertmanager", name: "Stuck", labels: {}, node: "n1" }],
});
const { finding, plan } = trial;
assert(finding && plan, finding?.summary);
fits<
  Notes & {
    playbook: string;
    verdict: "healthy" | "not-applicable" | "expected" | "fault" | "unsure";
    summary: string;
    cause?: string;
    subject?: Subject;
    detail?: unknown;
    remedy?: string;
    skipped?: boolean;
    provisional?: boolean;
    transient?: boolean;
    lookAgainInMs?: number;
    explainedBy?: string;
    instructions?: string[];
    permanentFix?: string;
  }
>()(finding);
fits<{
  hash: string;
  steps: Step[];
  risk: "harmless" | "safe" | "approve";
  ends: "repaired" | "mitigated" | "escalated";
  permanentFix: string;
  cautions: string[];
  once?: boolean;
  reviewAfterMs?: number;
}>()(plan);
fits<
  { kind: string; key: string; label: string; args: unknown; after?: { key: string; delayMs: number } }[]
>()(trial.asked);
assert.deepEqual(trial.findings, [finding]);
assert.deepEqual(
  {
    ...finding,
    ...notes,
    playbook: "stuck-node",
    verdict: "fault",
    cause: "stuck",
    instructions: ["Watch it"],
  },
  finding,
);
assert.deepEqual(
  plan.steps.map(({ action }) => action),
  ["cordon", "drain", "restart-unit", "run-job", "restart-pod", "set-field", "uncordon"],
);
assert.equal(plan.hash, "5a8a1e0b53f29babb8d58e4108213478a6b41706fd7dceba68b6f7d8368a9665");
assert(trial.asked.some(({ key }) => key === nodes().key));

const verdicts = (more: Answers, setting: Parameters<typeof tryPlaybook>[2]) =>
  tryPlaybook([playbook], [...answers, ...more], setting).findings.map(({ verdict }) => verdict);
assert.deepEqual(verdicts([[nodes, present([nodeThat("True")])]], { nodes: ["n1", "new", "windows"] }), [
  "expected",
  "healthy",
  "not-applicable",
]);
assert.deepEqual(verdicts([[objectField, missing()]], { nodes: ["n1"] }), ["unsure"]);
assert.equal(tryPlaybook(playbook, [], { thorough: false }).finding?.skipped, true);

const early = tryProof(playbook, finding, [], { now: 5, appliedAt: 2 });
fits<{
  result: "passed" | "failed" | "unknown";
  summary: string;
  evidence?: string[];
  paths?: Path[];
  final?: boolean;
  retryInMs?: number;
  newPods?: boolean;
  memo?: unknown;
}>()(early);
assert.deepEqual([early.result, early.retryInMs, early.memo], ["unknown", 3, 1]);
// `podTraffic` has no fact of its own to answer, so a user's test names the kind that it reads.
const pings = (answered: boolean) =>
  tryProof(playbook, finding, [[{ kind: "pod-ping" }, present({ answered })]], { memo: 1 });
assert.deepEqual([pings(true).result, pings(false).result, pings(false).final], ["passed", "failed", true]);
assert.equal(tryProof(playbook, finding, answers, { retire: true }).summary, "It is not needed");

console.log("passed");
