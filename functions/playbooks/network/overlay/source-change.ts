import { z } from "zod";
import type { Metadata } from "../../../../shared/domain/facts/metadata.ts";
import { type DaemonSet, isRolledOut } from "../../../../shared/domain/facts/workloads.ts";
import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { type Proposal, Step } from "../../../../shared/domain/plan.ts";
import { type Proof, unproved } from "../../../../shared/domain/proof.ts";
import { describeSubject, ObjectRef } from "../../../../shared/domain/target.ts";
import { MINUTE } from "../../../../shared/domain/time.ts";
import { ownerOf } from "../../lib/ownership.ts";
import { findCni } from "./records.ts";

/** A change to the CNI's settings, in the place where they are set. Without steps it is left to a person. */
export const SourceChange = z.object({
  object: ObjectRef.optional(),
  steps: z.array(Step),
  instructions: z.array(z.string()),
  /** How many agents it restarts. */
  agents: z.number(),
});
export type SourceChange = z.infer<typeof SourceChange>;

export const byHand = (...instructions: string[]): SourceChange => ({ steps: [], instructions, agents: 0 });

/** `setting` is how a person would write the change. Steps are offered only where nothing would revert them. */
export function changeAt(
  object: ObjectRef,
  metadata: Metadata,
  change: { setting: string; steps: Step[]; set: DaemonSet },
): SourceChange {
  const { setting, steps, set } = change;
  const [what, owner] = [describeSubject(object), ownerOf(metadata)];
  if (owner) {
    return {
      ...byHand(`${what} belongs to ${owner.name}. In ${owner.source}, make it have ${setting}.`),
      object,
    };
  }
  if (set.spec.updateStrategy.type === "OnDelete") {
    const roll = `Then delete the pods of ${set.metadata.name} one at a time: its updateStrategy is OnDelete.`;
    return { ...byHand(`Make ${what} have ${setting}.`, roll), object };
  }
  return { object, steps, instructions: [], agents: set.status.desiredNumberScheduled };
}

export function planChange(
  { steps, instructions, agents }: SourceChange,
  permanentFix: string,
  cautions: string[] = [],
): Proposal {
  if (steps.length === 0) return { instructions: [...instructions, ...cautions], permanentFix };
  return {
    steps,
    risk: "approve",
    cautions: [`The CNI's pod is replaced on each of ${agents} nodes.`, ...cautions],
    permanentFix,
  };
}

export const rolloutTimeMs = ({ agents }: SourceChange): number => (2 + agents) * MINUTE;

export function* unfinishedRollout(): Inquiry<Proof | undefined> {
  const set = (yield* findCni())?.set;
  if (!set || (isRolledOut(set) && set.status.numberAvailable > 0)) return undefined;
  return unproved(`${set.metadata.name} is rolling out`, { retryInMs: 2000 });
}
