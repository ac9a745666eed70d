import { z } from "zod";
import { Metadata } from "../../../shared/domain/facts/metadata.ts";
import type { Finding } from "../../../shared/domain/finding.ts";
import type { Inquiry, Known } from "../../../shared/domain/inquiry.ts";
import type { Step } from "../../../shared/domain/plan.ts";
import { deleteObject, setField } from "../../../shared/domain/steps/objects.ts";
import { describeSubject } from "../../../shared/domain/target.ts";
import { ownerOf } from "./ownership.ts";
import { asInstructions, type Remediation } from "./remediation.ts";

// Keeps every built-in plan, whichever fault made it, from editing what another tool owns.

type Owners = NonNullable<Finding["owners"]>;

/** Restarting a pod or replacing a Machine is no edit: their owners are there to make new ones. */
const isEdit = ({ action }: Step) => [setField.action, deleteObject.action].includes(action);

/** Runs an inquiry, and adds each value that it reads to `values`. */
export function* noting<T>(inquiry: Inquiry<T>, values: Set<unknown>): Inquiry<T> {
  let state = inquiry.next();
  while (!state.done) {
    const known = yield state.value;
    const noted: Known = (fact) => {
      const evidence = known(fact);
      if (evidence?.state === "present") values.add(evidence.value);
      return evidence;
    };
    state = inquiry.next(noted);
  }
  return state.value;
}

const Identified = z.object({ metadata: z.looseObject({ uid: z.string() }) });

/** An edit names its object's UID, so the diagnosis has read that object, and no further request or right is needed. */
export function ownersOfEdits(steps: readonly Step[], values: Set<unknown>): Owners | undefined {
  const edited = steps.filter(isEdit).map(({ object }) => object?.uid);
  if (edited.length === 0) return undefined;
  const owned = [...values].flat().flatMap((value) => {
    const metadata = Identified.safeParse(value).data?.metadata;
    const marks = metadata && edited.includes(metadata.uid) && Metadata.safeParse(metadata).data;
    const owner = marks && ownerOf(marks);
    return owner ? [[metadata.uid, { name: owner.name, source: owner.source }] as const] : [];
  });
  return owned.length > 0 ? Object.fromEntries(owned) : undefined;
}

/** kubemend's own annotation on an object changes nothing that its owner declares. */
const isOwnMark = ({ change }: Step) => change?.path.startsWith("metadata.annotations.kubemend.io/");

/** An owned object is edited only with approval, and only by a plan that calls itself a stop-gap. */
export function respectOwners(remediation: Remediation, owners: Owners = {}): Remediation {
  const { steps = [], once, ends, cautions = [] } = remediation;
  const owned = steps.filter(isEdit).flatMap((step) => {
    const owner = owners[step.object?.uid ?? ""];
    return owner && step.object ? { step, owner, what: describeSubject(step.object) } : [];
  });
  if (owned.length === 0) return remediation;
  if (once && ends === "mitigated") return { ...remediation, risk: "approve" };
  if (owned.every(({ step }) => isOwnMark(step))) {
    const notes = owned.map(({ what, owner }) => `${what} belongs to ${owner.name}.`);
    return { ...remediation, risk: "approve", cautions: [...cautions, ...notes] };
  }
  const why = owned.map(
    ({ what, owner }) =>
      `${what} belongs to ${owner.name}, which would put back an edit made in the cluster. Make its change in ${owner.source}.`,
  );
  return asInstructions(remediation, [...new Set(why)]);
}
