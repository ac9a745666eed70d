import type { FailedEvidence } from "../../../shared/domain/evidence.ts";
import { all, type Inquiry, orElse } from "../../../shared/domain/inquiry.ts";
import type { StandDown, StandDownContext } from "../../../shared/domain/stand-down.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { type Census, takeCensus } from "./census.ts";

const cannotTell = (about: string) => (lack: FailedEvidence) =>
  `the check for ${about} cannot tell. ${sentence(lack.reason)} ${lack.remedy}`;

/** What the cluster itself says about the next step. A check that cannot tell holds it back. */
export function* surveyCluster(
  standDowns: readonly StandDown[],
  context: StandDownContext,
): Inquiry<{ waitsFor: string | undefined; census: Census | undefined }> {
  const harmless = context.plan.risk === "harmless";
  const checks = standDowns
    .filter(({ stopsHarmless }) => stopsHarmless || !harmless)
    .map(({ name, check }) => orElse(check(context), cannotTell(name)));
  const waitsFor = (yield* all(checks)).find((reason) => reason !== undefined);
  if (waitsFor || harmless || context.remaining[0]?.node === undefined)
    return { waitsFor, census: undefined };

  const census = yield* orElse(takeCensus(), cannotTell("node budgets"));
  return typeof census === "string" ? { waitsFor: census, census: undefined } : { waitsFor, census };
}
