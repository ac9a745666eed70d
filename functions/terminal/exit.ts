import type { Finding } from "../../shared/domain/finding.ts";
import { blindSpot } from "../../shared/domain/ruled-out.ts";

export const EXIT = { ok: 0, failed: 1, usage: 2, unsure: 3 } as const;

/** An expected end of a command. Its message is all that is printed. */
export class CommandError extends Error {
  readonly exitCode: number;

  constructor(exitCode: number, message: string) {
    super(message);
    this.exitCode = exitCode;
  }
}

export class UsageError extends CommandError {
  constructor(message: string) {
    super(EXIT.usage, message);
  }
}

/** A fault outranks `unsure`. What another finding explains does not count. Having examined nothing is `unsure`. */
export function exitCodeFor(findings: readonly Finding[]): number {
  const verdicts = findings.filter(({ explainedBy }) => !explainedBy).map(({ verdict }) => verdict);
  if (verdicts.includes("fault")) return EXIT.failed;
  return verdicts.includes("unsure") || findings.length === 0 || blindSpot(findings) ? EXIT.unsure : EXIT.ok;
}
