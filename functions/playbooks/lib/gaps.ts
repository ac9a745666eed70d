import type { FailedEvidence } from "../../../shared/domain/evidence.ts";
import { type NoFault, skipped } from "../../../shared/domain/finding.ts";
import { type Inquiry, MissingEvidence, orElse } from "../../../shared/domain/inquiry.ts";
import { unsureFor } from "../../../shared/domain/playbook.ts";
import { sentence } from "../../../shared/domain/text.ts";

/** The check could not look. The remedy sets it apart from one that nothing called for. */
export const cannotLook = (summary: string, remedy: string): NoFault => ({ ...skipped(summary), remedy });

export const NEEDS_TRAFFIC = "Diagnose without --api-only, when a Linux node is Ready.";

/**
 * The verdict of a check that has no symptom and lacks a node's answer. A tool or a right that kubemend was not
 * given there only leaves the check out. A probe that broke down may have done so because of the fault.
 */
export function notChecked(lack: FailedEvidence): NoFault {
  if (lack.transient) return unsureFor(lack);
  return {
    ...cannotLook(lack.reason, lack.remedy),
    warnings: [`Not checked. ${sentence(lack.reason)} ${lack.remedy}`],
  };
}

/** For a fact that older incidents did not record: their replay goes on without it. */
export function unlessReplayed<T>(inquiry: Inquiry<T>): Inquiry<T | undefined> {
  return orElse(inquiry, (lack) => {
    if (lack.unrecorded) return undefined;
    throw new MissingEvidence(lack);
  });
}
