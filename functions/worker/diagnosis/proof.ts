import { messageOf } from "../../../shared/domain/failure.ts";
import type { Finding } from "../../../shared/domain/finding.ts";
import { type Inquiry, orElse } from "../../../shared/domain/inquiry.ts";
import type { Playbook, ProofContext, Remedy } from "../../../shared/domain/playbook.ts";
import { Proof, unproved } from "../../../shared/domain/proof.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { faultOf } from "./root-causes.ts";

/** One attempt. Whatever keeps it from measuring gives `unknown`, never a pass or a failure. */
export function* proofOf(
  playbook: Playbook,
  remedy: Remedy<unknown, unknown>,
  finding: Finding,
  context: ProofContext<unknown>,
): Inquiry<Proof> {
  const { memo } = context;
  try {
    if (!remedy.verify) return unproved(`The ${playbook.name} playbook has no check for its repair`);
    const inquiry = remedy.verify(faultOf(playbook, finding), context);
    return Proof.parse(
      yield* orElse(inquiry, (lack) => unproved(`${sentence(lack.reason)} ${lack.remedy}`, { memo })),
    );
  } catch (error) {
    return unproved(`The check of the ${playbook.name} playbook broke: ${messageOf(error)}`, { memo });
  }
}
