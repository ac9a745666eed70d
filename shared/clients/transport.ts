import { Failure } from "../domain/failure.ts";
import { formatDuration, SECOND } from "../domain/time.ts";
import type { CommandResult } from "./node-shell.ts";

const DEFAULT_TIMEOUT_MS = 20 * SECOND;
const MAX_OUTPUT_BYTES = 8 * 2 ** 20;

export interface Capture {
  /** Aborted, with a `Failure` as its reason, once the command has run too long or printed too much. */
  signal: AbortSignal;
  onOutput(stream: "stdout" | "stderr", data: Buffer): void;
}

/** Runs a command within the limits that hold on every transport. `what` reads like "ip on n1". */
export async function withinLimits(
  what: string,
  timeoutMs: number | undefined,
  run: (capture: Capture) => Promise<number>,
): Promise<CommandResult> {
  const limit = timeoutMs ?? DEFAULT_TIMEOUT_MS;
  const stop = new AbortController();
  const timer = setTimeout(() => {
    const reason = `${what} did not end within ${formatDuration(limit)}`;
    stop.abort(new Failure("unavailable", reason, "Check the node's load, and the network path to it."));
  }, limit);
  const output: Record<"stdout" | "stderr", Buffer[]> = { stdout: [], stderr: [] };
  let size = 0;
  try {
    const exitCode = await run({
      signal: stop.signal,
      onOutput(stream, data) {
        size += data.length;
        if (size <= MAX_OUTPUT_BYTES) output[stream].push(data);
        else stop.abort(new Failure("refused", `${what} printed over 8 MiB`, "Run it there by hand."));
      },
    });
    stop.signal.throwIfAborted();
    return {
      exitCode,
      stdout: Buffer.concat(output.stdout).toString(),
      stderr: Buffer.concat(output.stderr).toString(),
    };
  } finally {
    clearTimeout(timer);
  }
}

/** Shells, chroot and some container runtimes say so with an exit code of their own. */
export function lacksProgram({ exitCode, stdout, stderr }: CommandResult): boolean {
  const said = stderr || stdout;
  if (exitCode === 127) return /not found|no such file/i.test(said);
  return exitCode !== 0 && /executable file .*not found|^sudo: .*: command not found/m.test(said);
}
