import { leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { NewEntry } from "../../../shared/domain/journal.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import type { Policy } from "../../../shared/domain/policy.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import { closing, entry, type Patch } from "./change.ts";

type Gated = Pick<StoredIncident, "findings" | "approval" | "held" | "repair">;

export function modeOf(incident: Pick<StoredIncident, "findings">, policy: Policy) {
  return policy.playbook(leadFinding(incident)?.playbook ?? "");
}

/** Mode and approval. Gives the change that holds the plan back, or nothing if it may run. */
export function gate(
  incident: Gated,
  plan: Plan,
  policy: Policy,
  now: number,
): [Patch, NewEntry[]] | undefined {
  const { mode, autoApprove, enabled } = modeOf(incident, policy);
  if (mode === "observe" || !enabled) {
    const why = enabled ? "the mode is observe" : "the playbook is turned off";
    const what = incident.repair ? "The rest of the plan" : "The plan";
    return closing("no-action", `${what} was not run, because ${why}.`, {
      outcome: "observed",
      standing: true,
    });
  }
  const auto = mode === "auto" && !incident.held;
  if (auto && (plan.risk !== "approve" || autoApprove)) return undefined;

  const { approval } = incident;
  const matches = approval?.planHash === plan.hash;
  if (matches && now - Date.parse(approval.at) <= policy.approvalExpiryMs) return undefined;

  const stale = matches
    ? `The approval by ${approval.by} is over ${formatDuration(policy.approvalExpiryMs)} old, and has expired.`
    : "The plan has changed since it was approved.";
  const summary = auto ? "This repair needs approval even in auto mode." : "The plan needs approval.";
  return [
    {
      status: "awaiting-approval",
      summary: approval ? `${stale} ${summary}` : summary,
      approval: null,
      confirmedAt: null,
    },
    [
      ...(approval ? [entry("approval-void", stale)] : []),
      entry("awaiting-approval", summary, { planHash: plan.hash }),
    ],
  ];
}

/** Puts a new plan on an incident, and sends it through the gate. */
export function propose(incident: Gated, plan: Plan, policy: Policy, now: number): [Patch, NewEntry[]] {
  const steps = plan.steps.map(({ summary }) => summary).join("; ");
  const [held, entries] = gate(incident, plan, policy, now) ?? [{}, []];
  return [
    {
      plan,
      repair: null,
      confirmedAt: now,
      status: "repairing",
      summary: "Repairing.",
      wakeAt: null,
      ...held,
    },
    [entry("planned", steps, { plan }), ...entries],
  ];
}
