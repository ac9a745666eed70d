import type { Finding } from "../../shared/domain/finding.ts";
import { verdictOf } from "../../shared/domain/health.ts";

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

export const EXIT_BY_VERDICT = { healthy: EXIT.ok, fault: EXIT.failed, unsure: EXIT.unsure };

export function exitCodeFor(findings: readonly Finding[]): number {
  return EXIT_BY_VERDICT[verdictOf(findings)];
}
