import { Cron } from "croner";
import { z } from "zod";
import { DAY, Duration, HOUR, MINUTE, PositiveDuration } from "./time.ts";

const MODES = ["observe", "approve", "auto"] as const;
export const Mode = z.enum(MODES);
export type Mode = z.infer<typeof Mode>;

/** The keys that every playbook takes. The rest are the playbook's own settings. */
export const PlaybookPolicy = z.looseObject({
  enabled: z.boolean().optional(),
  mode: Mode.optional(),
  /** Lets `auto` mode run plans that otherwise need a person. */
  autoApprove: z.boolean().optional(),
  /** False for a plan whose later steps the API server accepts only after its earlier ones. */
  dryRun: z.boolean().optional(),
});

const Window = z
  .strictObject({
    start: z.string(),
    for: PositiveDuration,
    timeZone: z.string().default("UTC"),
    reason: z.string().optional(),
  })
  .superRefine(({ start, timeZone }, context) => {
    try {
      new Cron(start, { timezone: timeZone }).nextRun(new Date(0));
    } catch {
      const message = `needs a cron expression and a time zone, such as "0 22 * * SAT" and Europe/Berlin`;
      context.addIssue({ code: "custom", message, path: ["start"] });
    }
  });

const Count = z.number().int().min(1);

export const Budget = z.strictObject({ nodes: Count, repairsPerHour: Count }).partial();
export type Budget = Required<z.infer<typeof Budget>>;

/** The `policy` key, at the top of the config and under a cluster. */
export const PolicyConfig = z
  .strictObject({
    mode: Mode,
    playbooks: z.record(z.string(), PlaybookPolicy),
    coolDown: Duration,
    approvalExpiry: PositiveDuration,
    proofPatience: Duration,
    planTimeout: PositiveDuration,
    nodeSettleTime: Duration,
    budget: Budget,
    breaker: z.strictObject({ failures: Count, nodes: Count, within: PositiveDuration }).partial(),
    recurrence: z.strictObject({ repairs: Count, within: PositiveDuration }).partial(),
    windows: z.array(Window),
  })
  .partial();
export type PolicyConfig = z.infer<typeof PolicyConfig>;

const DEFAULT_MODE: Mode = "approve";
function moreCautious(a: Mode | undefined, b: Mode | undefined): Mode | undefined {
  return MODES.find((mode) => mode === a || mode === b);
}

/** The policy in force for one cluster. */
export function resolvePolicy(fleet: PolicyConfig, cluster: PolicyConfig = {}) {
  const both = { ...fleet, ...cluster };
  const mode = both.mode ?? DEFAULT_MODE;
  const usual = {
    enabled: true,
    autoApprove: false,
    dryRun: true,
    mode,
    settings: {} as Record<string, unknown>,
  };
  return {
    mode,
    coolDownMs: both.coolDown ?? 10 * MINUTE,
    approvalExpiryMs: both.approvalExpiry ?? HOUR,
    proofPatienceMs: both.proofPatience ?? 10 * MINUTE,
    planTimeoutMs: both.planTimeout ?? HOUR,
    nodeSettleMs: both.nodeSettleTime ?? 2 * MINUTE,
    budget: { nodes: 2, repairsPerHour: 12, ...fleet.budget, ...cluster.budget },
    breaker: { failures: 3, nodes: 5, within: HOUR, ...fleet.breaker, ...cluster.breaker },
    recurrence: { repairs: 3, within: DAY, ...fleet.recurrence, ...cluster.recurrence },
    windows: [...(fleet.windows ?? []), ...(cluster.windows ?? [])],
    playbook(name: string) {
      const [shared, own] = [fleet.playbooks?.[name], cluster.playbooks?.[name]];
      if (!shared && !own) return usual;
      const {
        enabled = usual.enabled,
        autoApprove = usual.autoApprove,
        dryRun = usual.dryRun,
        mode: _mode,
        ...settings
      } = { ...shared, ...own };
      // A cluster's mode and a fleet-wide playbook's mode are equally specific, so caution decides.
      const mode = own?.mode ?? moreCautious(cluster.mode, shared?.mode) ?? fleet.mode ?? DEFAULT_MODE;
      return { enabled, autoApprove, dryRun, mode, settings };
    },
  };
}
export type Policy = ReturnType<typeof resolvePolicy>;
