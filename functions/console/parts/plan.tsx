import { type Incident, isOpen } from "../../../shared/domain/incident.ts";
import { plainLine } from "../../../shared/domain/text.ts";
import { CANCEL_MEANS, decisionsOn } from "../../views/decisions.ts";
import type { PlanView, StepView } from "../../views/plan.ts";
import { shortHash } from "../../views/wording.ts";
import type { ConsoleUser } from "../session/user.ts";
import { ActionForm } from "./elements.tsx";
import { Card } from "./layout.tsx";

function Diff({ change: { path, from, to } }: { change: NonNullable<StepView["change"]> }) {
  const line = (value: string) => plainLine(`${path}: ${value}`, 1000);
  return (
    <div class="diff">
      <del>
        <span class="unseen">From </span>
        {line(from)}
      </del>
      <ins>
        <span class="unseen">to </span>
        {line(to)}
      </ins>
    </div>
  );
}

function planTitle(incident: Incident): string {
  const { status } = incident;
  if (status === "repairing") return "What it is doing";
  if (status === "undone") return "What it did, and took back";
  if (status === "repaired" || status === "mitigated" || status === "verifying") return "What it did";
  if (isOpen(incident)) return "What it wants to do";
  return status === "no-action" ? "What it would have done" : "The plan";
}

export function PlanCard({ incident, plan }: { incident: Incident; plan: PlanView }) {
  const { reach, cautions } = plan;
  return (
    <Card title={planTitle(incident)}>
      <ol class="steps">
        {plan.steps.map(({ summary, change }) => (
          <li>
            {plainLine(summary, 1000)}
            {change && <Diff change={change} />}
          </li>
        ))}
      </ol>
      <h3>How far it reaches</h3>
      <ul class="points reach">
        {reach && <li>{plainLine(reach)}</li>}
        {cautions.map((caution) => (
          <li data-tone="warn">{plainLine(caution, 1000)}</li>
        ))}
      </ul>
    </Card>
  );
}

const CONFIRMATIONS = {
  reject: { panel: "rejecting", opens: "Reject…", explains: "", confirms: "Reject the plan" },
  cancel: {
    panel: "cancelling",
    opens: "Cancel the plan…",
    explains: CANCEL_MEANS,
    confirms: "Stop and take back",
  },
  undo: {
    panel: "undoing",
    opens: "Undo…",
    explains: "This puts back what was there before, and the fault with it.",
    confirms: "Undo the repair",
  },
};

/** The buttons. Each form carries the hash of the plan on the page, so it acts on no other. */
export function Decision({ incident, user }: { incident: Incident; user: ConsoleUser }) {
  const { id, plan } = incident;
  const verbs = decisionsOn(incident);
  const approvable = verbs.includes("approve");
  const other = verbs.find((verb) => verb !== "approve");
  if (!plan || !other) return null;
  if (user.role !== "operator") {
    return (
      <p class="aside">
        You are signed in as a viewer. Only an operator can {other === "reject" ? "decide on" : other} this.
      </p>
    );
  }
  const { panel, opens, explains, confirms } = CONFIRMATIONS[other];
  const form = (verb: string) => ({
    action: `/incidents/${id}/${verb}`,
    user,
    fields: { planHash: plan.hash },
  });
  return (
    <div class="decision" data-plan={plan.hash} data-urgent={approvable || undefined}>
      {approvable && (
        <ActionForm {...form("approve")}>
          <button type="submit" id="approve" class="primary">
            Approve
          </button>
        </ActionForm>
      )}
      <details id={panel}>
        <summary id={other} class="button">
          <span class="if-closed">{opens}</span>
          <span class="if-open">Back</span>
        </summary>
        <ActionForm {...form(other)}>
          {explains && <p>{explains}</p>}
          <label>
            Reason (optional)
            <input id="reason" name="reason" maxlength={1000} autocomplete="off" />
          </label>
          <button type="submit" id={`confirm-${other}`} class="danger">
            {confirms}
          </button>
        </ActionForm>
      </details>
      <span class="aside">
        Plan <code>{shortHash(plan.hash)}</code>
      </span>
    </div>
  );
}
