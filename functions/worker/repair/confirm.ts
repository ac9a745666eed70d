import { orElse } from "../../../shared/domain/inquiry.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { diagnoseInput } from "../diagnosis/diagnose.ts";
import { faultOf } from "../diagnosis/root-causes.ts";
import { entry } from "../incidents/change.ts";
import { gathererFor } from "../jobs/work.ts";
import { commit, deferral, playbookContext, type RepairContext } from "./context.ts";

/** A diagnosis this recent needs no second one before its repair. Each step still observes before it writes. */
const FRESH_MS = 30 * SECOND;

export function needsConfirming({
  incident: { repair, reviewOf, confirmedAt },
  scene,
}: RepairContext): boolean {
  return !repair && reviewOf === null && (confirmedAt === null || scene.now - confirmedAt > FRESH_MS);
}

/** Drops the plan, and with it any approval. A new diagnosis says what is true now. */
export async function diagnoseAgain(context: RepairContext, reason: string): Promise<void> {
  const summary = `${reason} Nothing was changed, and it is being diagnosed again.`;
  const type = context.incident.approval ? "approval-void" : "reopened";
  await commit(context, { status: "diagnosing", summary, plan: null, approval: null, repair: null }, [
    entry(type, summary),
  ]);
}

/** True, false, or the outage that keeps it from telling. */
async function stillHolds(context: RepairContext): Promise<boolean | string> {
  const { services, work, cluster, playbook, policy, scene, finding, incident, plan } = context;
  const gatherer = gathererFor(services, work, cluster);
  if (playbook.stillHolds) {
    const check = playbook.stillHolds(faultOf(playbook, finding), playbookContext(context));
    return gatherer.answer(orElse(check, ({ transient, reason }) => (transient ? reason : false)));
  }
  const { rootCauses, findings } = await diagnoseInput(gatherer, [playbook], policy, scene);
  if (
    rootCauses.some((rootCause) => rootCause.key === incident.causeKey && rootCause.plan?.hash === plan.hash)
  )
    return true;
  return findings.find(({ transient }) => transient)?.summary ?? false;
}

/** A plan that has waited runs only if the evidence still calls for that very plan. */
export async function confirm(context: RepairContext): Promise<boolean> {
  const holds = await stillHolds(context);
  if (holds === false) await diagnoseAgain(context, "The evidence has changed since the plan was made.");
  if (typeof holds === "string") {
    await commit(
      context,
      ...deferral(context.incident, context.scene.now, `the fault cannot be confirmed. ${holds}`),
    );
  }
  return holds === true;
}
