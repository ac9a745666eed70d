import { hasWritten, leadFinding, type StoredIncident } from "../../../shared/domain/incident.ts";
import type { Plan } from "../../../shared/domain/plan.ts";
import type { Policy } from "../../../shared/domain/policy.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import { closing, entry, type Update } from "./change.ts";
import { cutShort, endingOf, rollback } from "./rollback.ts";

type Gated = Pick<StoredIncident, "findings" | "approval" | "held" | "repair" | "reviewOf">;

export function modeOf(incident: Pick<StoredIncident, "findings">, policy: Policy) {
  return policy.playbook(leadFinding(incident)?.playbook ?? "");
}

/** Mode and approval. Gives the change that holds the plan back, or nothing if it may run. */
export function gate(incident: Gated, plan: Plan, policy: Policy, now: number): Update | undefined {
  const { mode, autoApprove, enabled } = modeOf(incident, policy);
  const halfDone = hasWritten(incident) && incident.repair;
  if (mode === "observe" || !enabled) {
    const why = enabled ? "the mode is observe" : "the playbook is turned off";
    const reason = `The rest of the plan was not run, because ${why}.`;
    if (halfDone) return rollback(halfDone, now, { reason, ends: endingOf(incident), heldUp: true });
    return closing("no-action", `The plan was not run, because ${why}.`, {
      outcome: "observed",
      standing: true,
    });
  }
  const auto = mode === "auto" && !incident.held;
  if (auto && (plan.risk !== "approve" || autoApprove)) return undefined;

  const { approval } = incident;
  const matches = approval?.planHash === plan.hash;
  if (matches && now - Date.parse(approval.at) <= policy.approvalExpiryMs) return undefined;

  if (halfDone && incident.reviewOf !== null)
    return rollback(halfDone, now, { reason: cutShort("the rest of it needs approval."), ends: "undone" });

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
export function propose(incident: Gated, plan: Plan, policy: Policy, now: number): Update {
  const steps = plan.steps.map(({ summary }) => summary).join("; ");
  const [held, entries] = gate({ ...incident, repair: null }, plan, policy, now) ?? [{}, []];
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
