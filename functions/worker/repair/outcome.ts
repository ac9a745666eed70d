import type { StepProgress } from "../../../shared/domain/incident.ts";
import type { NewEntry } from "../../../shared/domain/journal.ts";
import { noteWrite } from "../guards/taken-nodes.ts";
import type { Write } from "../guards/write.ts";
import { transact } from "../incidents/change.ts";
import { type RepairContext, Superseded, withStep } from "./context.ts";
import { withDeadline } from "./deadline.ts";

interface Outcome {
  index: number;
  write: Write;
  progress: StepProgress;
  /** The step got further, so the count of failures and the time without progress start again. */
  advanced: boolean;
  /** It did more than go on running, so the plan's deadline starts again. */
  progressed?: boolean;
  entries?: NewEntry[];
}

/**
 * Records what came of a write. A person may have cancelled the plan meanwhile. The outcome is kept all the same,
 * since the undo needs its receipt, and the stage then starts over.
 */
export async function recordOutcome(context: RepairContext, outcome: Outcome): Promise<void> {
  const { services, work, cluster, policy, scene, incident: expected } = context;
  const { index, write, progress, advanced, progressed, entries } = outcome;
  context.incident = await transact(services, work, async (change) => {
    const latest = await change.tx.incident(expected.id);
    if (!latest?.repair) throw new Superseded();
    await noteWrite(change, cluster.name, write, policy);
    // Progress dates from the start of the stage, since the worker may have been frozen after the write.
    const repair = {
      ...withStep(latest.repair, index, progress),
      ...(advanced && { setbacks: 0, activeAt: scene.now }),
    };
    const patch = progressed && !repair.undo ? withDeadline(context, repair, scene.now) : { repair };
    return change.save(latest, patch, entries);
  });
  if (context.incident.repair?.undo?.reason !== expected.repair?.undo?.reason) throw new Superseded();
}
