import { type NoFault, unsure } from "../../../../shared/domain/finding.ts";
import { formatDuration, SECOND } from "../../../../shared/domain/time.ts";

export const describeInstall = (state: string, version: string | undefined): string =>
  `Calico${version ? ` ${version}` : ""} is ${state}`;

/** The verdict on an install that has advanced within `settleMs`. Nothing touches one of those. */
export function stillInstalling(
  {
    version,
    lacks,
    stillMs,
    settleMs,
  }: { version?: string; lacks: string; stillMs: number; settleMs: number },
  notes: Pick<NoFault, "about" | "table" | "evidence">,
): NoFault {
  const summary = `${describeInstall("installing", version)}: ${lacks}. It last advanced ${formatDuration(Math.max(SECOND, stillMs))} ago`;
  const remedy = `Let the installer finish. The install counts as abandoned once it has stood still for ${formatDuration(settleMs)}.`;
  const lookAgainInMs = Math.min(Math.max(settleMs - stillMs, 0) + SECOND, 30 * SECOND);
  return {
    ...unsure(summary, remedy, { ...notes, lookAgainInMs }),
    detail: { state: "installing", version },
  };
}
