import { z } from "zod";
import { type Advice, code } from "../../../../shared/domain/advice.ts";
import {
  isNamed,
  type Machine,
  type MachineLife,
  type MachineName,
  machineRef,
  machines,
} from "../../../../shared/domain/facts/machines.ts";
import { type Inquiry, readList } from "../../../../shared/domain/inquiry.ts";
import { type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { replaceMachine } from "../../../../shared/domain/steps/machines.ts";
import { describeSubject, ObjectRef, Subject } from "../../../../shared/domain/target.ts";
import { HOUR, MINUTE, SECOND } from "../../../../shared/domain/time.ts";
import type { Remediation } from "../remediation.ts";

/** This many Machines of one owner in a row that never join make a loop. */
const DOOMED_RUN = 3;

export const REPLACEMENT_TIME_MS = 20 * MINUTE;

export const Replacement = z.object({
  machine: ObjectRef,
  group: Subject.optional(),
  /** When the owner's youngest Machine was created. Its replacement is younger still. */
  youngestAt: z.number(),
});
export type Replacement = z.infer<typeof Replacement>;

const sameGroup = (a: Subject | undefined, b: Subject) =>
  a?.kind === b.kind && a.namespace === b.namespace && a.name === b.name;

/** The owner whose Machines keep failing, given that this one has failed too, and those Machines, oldest first. */
export function replacementLoop(
  failed: MachineName & Pick<Machine, "group">,
  history: MachineLife[],
  now: number,
): { group: Subject; names: string[] } | undefined {
  const { group } = failed;
  if (!group) return undefined;
  const earlier = history
    .filter((life) => sameGroup(life.group, group) && !isNamed(life, failed))
    .filter(({ joined, late, goneAt }) => joined || (late && goneAt !== undefined && now - goneAt < 6 * HOUR))
    .sort((a, b) => a.createdAt - b.createdAt);
  const run = earlier.slice(earlier.findLastIndex(({ joined }) => joined) + 1);
  const names = [...run.map(({ name }) => name), failed.name];
  return names.length >= DOOMED_RUN ? { group, names } : undefined;
}

export function* replacementOf(machine: Machine): Inquiry<Replacement> {
  const { group } = machine;
  const siblings = (yield* readList(machines())).filter((other) => group && sameGroup(other.group, group));
  const youngestAt = Math.max(machine.createdAt, ...siblings.map(({ createdAt }) => createdAt));
  return { machine: machineRef(machine), group, youngestAt };
}

export function proposeReplacement({ machine, group }: Replacement, permanentFix: Advice): Remediation {
  if (!group) {
    const instructions = [
      `${describeSubject(machine)} has no owner, so nothing would create another if it were deleted.`,
      "Delete it and create it again, or print a new join command on a control-plane node and run it in the guest:",
      code("kubeadm token create --print-join-command"),
    ];
    return { permanentFix, instructions };
  }
  return {
    steps: [replaceMachine({ machine })],
    permanentFix,
    cautions: [
      "The VM and its logs are destroyed, and this cannot be undone. It never joined, so no workload runs on it.",
      `${describeSubject(group)} creates the next Machine, which may get the same address.`,
    ],
  };
}

export function* replacementJoins({ machine, group, youngestAt }: Replacement): Inquiry<Proof> {
  const present = yield* readList(machines());
  const retry = { retryInMs: 5 * SECOND };
  if (present.some(({ uid }) => uid === machine.uid))
    return unproved(`${machine.name} is still being deleted`, retry);
  const successors = present.filter(
    (other) => group && sameGroup(other.group, group) && other.createdAt > youngestAt,
  );
  const joined = successors.find(({ node }) => node);
  if (joined) return proved(`${joined.name} has replaced ${machine.name}, and has its Node, ${joined.node}`);
  const [next] = successors;
  return unproved(
    next ? `${next.name} has no Node yet` : `No Machine has replaced ${machine.name} yet`,
    retry,
  );
}
