import { z } from "zod";
import { UnitName } from "../../../shared/domain/facts/units.ts";
import { PositiveDuration } from "../../../shared/domain/time.ts";

export const PlaybookName = z
  .string()
  .regex(
    /^[a-z][a-z0-9-]{0,62}$/,
    "must be lower-case letters, digits and dashes, such as restart-stuck-ingress",
  );

// A runbook has no templates. Text that looks like one is a mistake, and would otherwise be used as it stands.
const Literal = z
  .string()
  .min(1)
  .refine(
    (text) => !/\{\{|\$labels\b/.test(text),
    "must be plain text: an alert's labels are never filled in",
  );
const Word = z.union([Literal, z.boolean(), z.number()]).transform(String);

function oneKeyOf<Shape extends z.ZodRawShape>(shape: Shape) {
  const message = `needs exactly one of: ${Object.keys(shape).join(", ")}`;
  return z
    .strictObject(shape)
    .partial()
    .refine((given) => Object.keys(given).length === 1, message);
}

const Pods = z.strictObject({ namespace: Literal, selector: Literal });
export type Pods = z.infer<typeof Pods>;

const PodCondition = Pods.extend({
  ready: z.boolean().optional(),
  waiting: Literal.optional(),
  restartsAtLeast: z.number().int().min(1).optional(),
  for: PositiveDuration.optional(),
})
  .refine(
    ({ ready, waiting, restartsAtLeast }) =>
      [ready, waiting, restartsAtLeast].some((test) => test !== undefined),
    "needs ready, waiting or restartsAtLeast",
  )
  .refine((pod) => pod.for === undefined || pod.ready !== undefined, "has for, which needs ready");
export type PodCondition = z.infer<typeof PodCondition>;

export const Condition = oneKeyOf({
  node: z.strictObject({ condition: Literal, status: Word, for: PositiveDuration.optional() }),
  nodeLabel: z.strictObject({ name: Literal, value: Word }),
  pod: PodCondition,
  unit: z.strictObject({ name: UnitName, active: z.boolean() }),
});
export type Condition = z.infer<typeof Condition>;

const Nothing = z.strictObject({});

const Action = oneKeyOf({
  restartPod: Pods,
  restartUnit: z.strictObject({ name: UnitName }),
  cordon: Nothing,
  drain: z.strictObject({ deleteEmptyDirData: z.boolean().optional() }),
  uncordon: Nothing,
  runJob: z.strictObject({
    namespace: Literal,
    image: Literal,
    command: z.array(Word).min(1),
    serviceAccount: Literal.optional(),
    hostNetwork: z.boolean().optional(),
    timeout: PositiveDuration.prefault("5m"),
  }),
});
export type Action = z.infer<typeof Action>;

export const Runbook = z
  .strictObject({
    name: PlaybookName,
    title: z.string().min(1),
    alert: z.strictObject({ name: Literal, labels: z.record(z.string(), Word).default({}) }),
    preconditions: z.array(Condition).min(1, "needs at least one, since an alert alone authorises nothing"),
    actions: z.array(Action).min(1),
    check: z.array(Condition).min(1, "needs at least one condition that proves the repair"),
    within: PositiveDuration.prefault("2m"),
    risk: z.enum(["safe", "approve"]).default("approve"),
    ends: z.enum(["repaired", "mitigated"]).default("repaired"),
    permanentFix: z.string().default("The runbook names none."),
  })
  .superRefine(({ actions }, context) => {
    const lift = actions.findIndex(({ uncordon }) => uncordon);
    if (lift >= 0 && !actions.slice(0, lift).some(({ cordon, drain }) => cordon || drain)) {
      const message = "needs a cordon or a drain before it: only the runbook's own cordon is ever lifted";
      context.addIssue({ code: "custom", path: ["actions", lift], message });
    }
  });
export type Runbook = z.infer<typeof Runbook>;
