import type { FailedEvidence } from "../../../shared/domain/evidence.ts";
import { all, type Inquiry, orElse } from "../../../shared/domain/inquiry.ts";
import type { StandDown, StandDownContext } from "../../../shared/domain/stand-down.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { type NodeAvailability, readNodeAvailability } from "./node-availability.ts";

const cannotTell = (about: string) => (lack: FailedEvidence) =>
  `the check for ${about} cannot tell. ${sentence(lack.reason)} ${lack.remedy}`;

/** What the cluster itself says about the next step. A check that cannot tell holds it back. */
export function* surveyCluster(
  standDowns: readonly StandDown[],
  context: StandDownContext,
): Inquiry<{ waitsFor: string | undefined; availability: NodeAvailability | undefined }> {
  const harmless = context.plan.risk === "harmless";
  const checks = standDowns
    .filter(({ stopsHarmless }) => stopsHarmless || !harmless)
    .map(({ name, check }) => orElse(check(context), cannotTell(name)));
  const waitsFor = (yield* all(checks)).find((reason) => reason !== undefined);
  if (waitsFor || harmless || context.remaining[0]?.node === undefined)
    return { waitsFor, availability: undefined };

  const availability = yield* orElse(readNodeAvailability(), cannotTell("node budgets"));
  return typeof availability === "string"
    ? { waitsFor: availability, availability: undefined }
    : { waitsFor, availability };
}
