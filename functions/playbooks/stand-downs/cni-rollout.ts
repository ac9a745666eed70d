import { type DaemonSet, daemonSets, isRolledOut, podsOf } from "../../../shared/domain/facts/workloads.ts";
import { type Inquiry, readList } from "../../../shared/domain/inquiry.ts";
import type { StandDown } from "../../../shared/domain/stand-down.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import { cniSets } from "../cni/index.ts";

/** A rollout that has replaced no pod for this long is stuck, and may be what needs the repair. */
const STUCK_MS = 5 * MINUTE;

function* isMoving(set: DaemonSet, now: number): Inquiry<boolean> {
  if (isRolledOut(set) || set.spec.updateStrategy.type === "OnDelete") return false;
  if (set.status.observedGeneration < (set.metadata.generation ?? 0)) return true;
  return (yield* readList(podsOf(set))).some(({ metadata: { creationTimestamp, deletionTimestamp } }) =>
    [creationTimestamp, deletionTimestamp].some((at) => at !== undefined && now - Date.parse(at) < STUCK_MS),
  );
}

export const cniRolloutStandDown: StandDown = {
  name: "a rollout of the CNI",
  *check({ done, scene: { now } }) {
    for (const set of cniSets(yield* readList(daemonSets()))) {
      const { name, uid } = set.metadata;
      const ours = done.some(({ object }) => object?.uid === uid);
      if (ours || !(yield* isMoving(set, now))) continue;
      const { updatedNumberScheduled: updated, desiredNumberScheduled: wanted } = set.status;
      return `DaemonSet ${name} is rolling out (${updated} of ${wanted} pods updated)`;
    }
    return undefined;
  },
};
