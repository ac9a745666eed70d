import { hasWritten, type StoredIncident, stepsInPlace } from "../../../shared/domain/incident.ts";
import { orElse } from "../../../shared/domain/inquiry.ts";
import { MINUTE, SECOND } from "../../../shared/domain/time.ts";
import { diagnoseInput } from "../diagnosis/diagnose.ts";
import { faultOf } from "../diagnosis/root-causes.ts";
import { entry } from "../incidents/change.ts";
import { cutShort } from "../incidents/rollback.ts";
import { gathererFor } from "../jobs/work.ts";
import {
  commit,
  deferral,
  type PlaybookRun,
  playbookContext,
  progressOf,
  type RepairContext,
} from "./context.ts";
import { beginUndo } from "./undo.ts";

/** A diagnosis this recent needs no second one before its repair. Each step still observes before it writes. */
const FRESH_MS = 30 * SECOND;
/** A plan that has written, and has then got no further for this long, confirms its fault before it goes on. */
const STALLED_MS = 10 * MINUTE;

export function needsConfirming(context: RepairContext): boolean {
  const { incident, scene } = context;
  const { activeAt, startedAt } = progressOf(context);
  if (hasWritten(incident)) return scene.now - (activeAt ?? startedAt) > STALLED_MS;
  return incident.reviewOf === null && scene.now - (incident.confirmedAt ?? 0) > FRESH_MS;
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
async function stillHolds(context: PlaybookRun): Promise<boolean | string> {
  const { services, work, cluster, playbook, policy, scene, finding, incident, plan } = context;
  const gatherer = gathererFor(services, work, cluster);
  if (playbook.stillHolds) {
    const check = playbook.stillHolds(faultOf(playbook, finding), playbookContext(context));
    return gatherer.answer(orElse(check, ({ transient, reason }) => (transient ? reason : false)));
  }
  const { rootCauses, findings } = await diagnoseInput(gatherer, [playbook], policy, scene);
  const again = rootCauses.find(({ key }) => key === incident.causeKey)?.plan;
  // Half of a plan changes what a new plan would be.
  if (again && (again.hash === plan.hash || hasWritten(incident))) return true;
  return findings.find(({ transient }) => transient)?.summary ?? false;
}

/** Whether an undo would take back more than a cordon, and so might bring the fault back. */
function mayHaveCured(incident: StoredIncident): boolean {
  const changes = stepsInPlace(incident).filter(
    ({ step }) => step.undoable && step.undo !== "restores-service",
  );
  return incident.reviewOf === null && changes.length > 0;
}

function stopHeldUp(context: RepairContext, reason: string, keepsChanges: boolean): Promise<void> {
  const why = keepsChanges ? " Its changes were kept, since an undo might bring the fault back." : "";
  return beginUndo(context, reason + why, { heldUp: true, keepsChanges });
}

/** Ends a plan that cannot go on, though none of its changes failed. Its changes are undone only if the fault is seen to have outlived them. */
export async function stopHalfWay(context: PlaybookRun, reason: string): Promise<void> {
  return stopHeldUp(context, reason, mayHaveCured(context.incident) && (await stillHolds(context)) !== true);
}

/** Without its playbook, nothing can show that the fault has outlived a plan's changes. */
export function stopUndiagnosed(context: RepairContext, reason: string): Promise<void> {
  return stopHeldUp(context, reason, mayHaveCured(context.incident));
}

/** A plan that has waited goes on only if the evidence still calls for it. */
export async function confirm(context: PlaybookRun): Promise<boolean> {
  const { incident, scene } = context;
  if (incident.reviewOf !== null) {
    await beginUndo(context, cutShort("it was held up."));
    return false;
  }
  const holds = await stillHolds(context);
  const halfDone = hasWritten(incident);
  if (typeof holds === "string")
    await commit(context, ...deferral(incident, scene.now, `the fault cannot be confirmed. ${holds}`));
  else if (holds && halfDone)
    await commit(context, { repair: { ...progressOf(context), activeAt: scene.now } });
  else if (halfDone)
    await stopHeldUp(
      context,
      "The plan waited half-way for a long time, and its fault no longer shows.",
      mayHaveCured(incident),
    );
  else if (!holds) await diagnoseAgain(context, "The evidence has changed since the plan was made.");
  return holds === true;
}
