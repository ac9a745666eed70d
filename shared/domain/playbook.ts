import { z } from "zod";
import type { FailedEvidence } from "./evidence.ts";
import { type Fault, type NoFault, unsure, type Verdict } from "./finding.ts";
import { all, type Inquiry, orElse } from "./inquiry.ts";
import type { ObjectScope } from "./object-scope.ts";
import type { Plan, Proposal } from "./plan.ts";
import type { Proof } from "./proof.ts";
import { type Reach, Target } from "./target.ts";

/** From the ground up. Faults are listed and repaired in this order. */
export const LAYERS = [
  "infrastructure",
  "machine",
  "address",
  "disk",
  "certificates",
  "etcd",
  "control-plane",
  "runtime",
  "cni",
  "host",
  "overlay",
  "services",
  "dns",
  "symptom",
  "workload",
] as const;
export type Layer = (typeof LAYERS)[number];

export function layersAbove(layer: Layer): Layer[] {
  // A user's runbook checks its own preconditions, so nothing explains it unless it is named.
  return LAYERS.slice(LAYERS.indexOf(layer) + 1, LAYERS.indexOf("workload"));
}

/** All that a diagnosis knows besides evidence. It is recorded, so a diagnosis replays exactly. */
export const DiagnosisInput = z.object({
  cluster: z.string(),
  targets: z.array(Target),
  /** The few nodes to look at: targets, then those that the API shows as unwell, then healthy peers. */
  nodes: z.array(z.string()),
  /** Those of `nodes` that were added because a playbook suspected them. */
  suspects: z.array(z.string()).optional(),
  /** The store's clock, in epoch milliseconds. */
  now: z.number(),
  /** False on a patrol and under `--api-only`: probe a node only if the API gives a reason to. */
  thorough: z.boolean(),
  /** A sample of the signals behind this diagnosis. They may choose where to look, and authorise nothing. */
  signals: z.array(
    z.object({
      source: z.string(),
      name: z.string(),
      labels: z.record(z.string(), z.string()),
      /** The node that it was found to be about. */
      node: z.string().optional(),
    }),
  ),
  /** Playbooks that a person asked for by name. */
  requested: z.array(z.string()),
  /** By playbook, the nodes of faults that a symptom led to and that are not yet shown gone. It looks there without one. */
  unresolved: z.record(z.string(), z.array(z.string())).optional(),
  /** How many rungs of a playbook's ladder have lately failed on the subject with this UID. */
  failedRungs: z.array(z.object({ playbook: z.string(), uid: z.string(), rungs: z.number() })).optional(),
});
export type DiagnosisInput = z.infer<typeof DiagnosisInput>;

export type Context<Settings> = DiagnosisInput & { settings: Settings };

export type ProofContext<Settings> = Context<Settings> & {
  /** When the last step was applied, in epoch milliseconds. */
  appliedAt: number;
  /** From the previous attempt at this proof. */
  memo: unknown;
};

export interface Remedy<Settings, Detail> {
  plan(fault: Fault<Detail>, context: Context<Settings>): Proposal;
  /** Needed by any plan that has steps. */
  verify?(fault: Fault<Detail>, context: ProofContext<Settings>): Inquiry<Proof>;
  /** How long the repair may take to show. Two minutes unless given. */
  proofTimeMs?(fault: Fault<Detail>, settings: Settings): number;
}

/** One entry of the catalogue. */
export const Cause = z.object({
  id: z.string(),
  title: z.string(),
  /** The least risk of its plans. `escalate` has no repair. */
  risk: z.enum(["harmless", "safe", "approve", "escalate"]),
  /** The names of the alerts that it answers. */
  alerts: z.array(z.string()),
  /** A path in the package, with an anchor. */
  docs: z.string(),
});
export type Cause = z.infer<typeof Cause>;

/** One rule of a Role, as RBAC writes it. Without a namespace, it is needed in all. */
export const Rights = z.strictObject({
  apiGroups: z.array(z.string()).min(1),
  resources: z.array(z.string()).min(1),
  verbs: z.array(z.string()).min(1),
  resourceNames: z.array(z.string()).optional(),
  namespace: z.string().optional(),
  /** The playbook runs without these. This says what is lost, as a clause: "a running Job cannot be stopped". */
  otherwise: z.string().optional(),
});
export type Rights = z.infer<typeof Rights>;

export interface Playbook<Settings = unknown, Detail = unknown> extends Remedy<Settings, Detail> {
  name: string;
  /** One line: the fault that it finds. */
  title: string;
  /** Every cause that it can report. Users' playbooks list none. */
  causes?: readonly Cause[];
  layer: Layer;
  /** Layers and playbooks whose faults, on the same nodes, follow from this one's. They wait for its repair. */
  explains?: readonly string[];
  /** `["cluster"]` unless given. */
  examines?: readonly Reach[];
  /** Makes it a playbook about one object. It then runs only for a target that an alert which it `wants`, or a person, names. */
  target?: ObjectScope;
  /** Its keys under `policy.playbooks.<name>`, each with a default. */
  settings: z.ZodType<Settings>;
  detail: z.ZodType<Detail>;
  /** What a user's playbook needs, for `config check --connect`. */
  rights?: readonly Rights[];
  /** Alerts that it does not check, and that its faults can set off. They join such a fault's incident. */
  raises?: readonly string[];
  /** An alert that it checks as if a cause listed it, for one that only its labels tell apart. */
  looksAt?(signal: DiagnosisInput["signals"][number]): boolean;
  /** The mount, device or unit that an alert names. Its finding has the same `item`, and an incident of its own. */
  itemIn?(signal: DiagnosisInput["signals"][number]): string | undefined;
  /** Makes an alert start a diagnosis although it is not about a node or the network. */
  wants?(signal: DiagnosisInput["signals"][number]): boolean;
  /** A few nodes beyond `nodes` that show its symptom. The diagnosis is then made again, with them among `nodes`. */
  suspects?(input: DiagnosisInput): Inquiry<string[]>;
  diagnose(context: Context<Settings>): Inquiry<Verdict<Detail> | Verdict<Detail>[]>;
  /**
   * A costly look, taken once all playbooks have ended, at those of its faults and doubts that nothing explains.
   * What it gives replaces them, and if it throws they stay. `explained` are the nodes whose trouble another
   * fault accounts for, and `troubled` those with any fault or doubt.
   */
  lookCloser?(
    open: Verdict<Detail>[],
    context: Context<Settings>,
    explained: string[],
    troubled: string[],
  ): Inquiry<Verdict<Detail>[]>;
  /** Replaces the second diagnosis before a delayed repair, for a fault that looking at it hides. */
  stillHolds?(fault: Fault<Detail>, context: Context<Settings>): Inquiry<boolean>;
  /** Takes a workaround away at its review time. Unless its proof passes, the steps are undone. */
  retire?: Remedy<Settings, Detail>;
  /**
   * Whether the permanent fix is in place. It is asked every minute while `plan` stands as a workaround, so it reads
   * only the API. An `unneeded` workaround is reviewed at once. An `adopted` one is now what its owner declares, so
   * it stays, and the incident closes once `verify` passes.
   */
  fixedAtSource?(
    fault: Fault<Detail>,
    context: Context<Settings>,
    plan: Plan,
  ): Inquiry<{ summary: string; workaround: "unneeded" | "adopted" } | undefined>;
}

type Optional = "title" | "layer" | "settings" | "detail";

/** Unless it says otherwise, a playbook is in the top layer, takes no settings, and trusts its own stored `detail`. */
export function definePlaybook<Settings, Detail>(
  spec: Omit<Playbook<Settings, Detail>, Optional> & Partial<Pick<Playbook<Settings, Detail>, Optional>>,
): Playbook<Settings, Detail> {
  const noSettings: z.ZodType = z.strictObject({});
  const { title = spec.name, layer = "workload", detail = z.custom<Detail>() } = spec;
  const settings = spec.settings ?? noSettings.pipe(z.custom<Settings>());
  return { ...spec, title, layer, detail, settings, ...(spec.target && { examines: ["object" as const] }) };
}

export function unsureFor({ reason, remedy, transient }: FailedEvidence): NoFault {
  return { ...unsure(reason, remedy), ...(transient && { transient }) };
}

/** One verdict for each name, so that a node which cannot be probed does not cost the others theirs. */
export function* forEach<Detail>(
  names: readonly string[],
  examine: (name: string) => Inquiry<Verdict<Detail>>,
): Inquiry<Verdict<Detail>[]> {
  function* one(name: string): Inquiry<Verdict<Detail>> {
    return { about: [name], ...(yield* orElse(examine(name), unsureFor)) };
  }
  return yield* all(names.map(one));
}
