import { ConfigError } from "../../../shared/config/error.ts";
import { Failure, messageOf, Refusal } from "../../../shared/domain/failure.ts";
import { sentence } from "../../../shared/domain/text.ts";
import { CommandError, EXIT } from "../../terminal/exit.ts";
import { note, paint } from "../../terminal/output.ts";

function exitCodeOf(error: unknown): number {
  if (error instanceof CommandError) return error.exitCode;
  if (error instanceof ConfigError) return EXIT.usage;
  if (error instanceof Refusal)
    return ["invalid", "not-found"].includes(error.kind) ? EXIT.usage : EXIT.failed;
  if (error instanceof Failure && ["unavailable", "denied"].includes(error.kind)) return EXIT.unsure;
  return EXIT.failed;
}

/** Says what went wrong, and gives the exit code. */
export function reportError(error: unknown): number {
  if (error instanceof ConfigError)
    for (const line of error.message.split("\n")) note(paint("red", "error: "), line);
  else note(paint("red", "error: "), sentence(messageOf(error)));
  if (error instanceof Failure) note(error.remedy);
  if (process.env.KUBEMEND_DEBUG && error instanceof Error) note(error.stack ?? "");
  return exitCodeOf(error);
}
