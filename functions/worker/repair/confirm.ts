import { orElse } from "../../../shared/domain/inquiry.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { entry } from "../change.ts";
import { faultOf } from "../diagnosis/claims.ts";
import { diagnoseScene } from "../diagnosis/diagnose.ts";
import { gathererFor } from "../jobs/work.ts";
import { commit, deferral, playbookContext, type Ticket } from "./ticket.ts";

/** A diagnosis this recent needs no second one before its repair. Each step still observes before it writes. */
const FRESH_MS = 30 * SECOND;

export function needsConfirming({ incident: { repair, reviewOf, confirmedAt }, scene }: Ticket): boolean {
  return !repair && reviewOf === null && (confirmedAt === null || scene.now - confirmedAt > FRESH_MS);
}

/** Drops the plan, and with it any approval. A new diagnosis says what is true now. */
export async function diagnoseAgain(ticket: Ticket, reason: string): Promise<void> {
  const summary = `${reason} Nothing was changed, and it is being diagnosed again.`;
  const type = ticket.incident.approval ? "approval-void" : "reopened";
  await commit(ticket, { status: "diagnosing", summary, plan: null, approval: null, repair: null }, [
    entry(type, summary),
  ]);
}

/** True, false, or the outage that keeps it from telling. */
async function stillHolds(ticket: Ticket): Promise<boolean | string> {
  const { shop, work, cluster, playbook, policy, scene, finding, incident, plan } = ticket;
  const gatherer = gathererFor(shop, work, cluster);
  if (playbook.stillHolds) {
    const check = playbook.stillHolds(faultOf(playbook, finding), playbookContext(ticket));
    return gatherer.answer(orElse(check, ({ transient, reason }) => (transient ? reason : false)));
  }
  const { claims, findings } = await diagnoseScene(gatherer, [playbook], policy, scene);
  if (claims.some((claim) => claim.key === incident.causeKey && claim.plan?.hash === plan.hash)) return true;
  return findings.find(({ transient }) => transient)?.summary ?? false;
}

/** A plan that has waited runs only if the evidence still calls for that very plan. */
export async function confirm(ticket: Ticket): Promise<boolean> {
  const holds = await stillHolds(ticket);
  if (holds === false) await diagnoseAgain(ticket, "The evidence has changed since the plan was made.");
  if (typeof holds === "string") {
    await commit(
      ticket,
      ...deferral(ticket.incident, ticket.scene.now, `the fault cannot be confirmed. ${holds}`),
    );
  }
  return holds === true;
}
