import { CompiledQuery } from "kysely";
import type { Session } from "./database.ts";

const COMMITS_BEFORE_A_LULL = 50;
const LULL_MS = 5;
const COMMITS_BETWEEN_LOOKS = 8;

/** `log` is the log's length in pages, and `checkpointed` is how many of them the file has. */
export async function checkpoint({ run }: Session, mode: "noop" | "passive" | "truncate") {
  const query = CompiledQuery.raw(`pragma wal_checkpoint(${mode})`);
  const [{ log = 0, checkpointed = 0 } = {}] = (await run<{ log: number; checkpointed: number }>(query)).rows;
  return { log, checkpointed };
}

/**
 * Copies the log into the file. Left to itself, SQLite does that inside whichever commit finds `mostPages` in the
 * log, and every sender waits. If a checkpoint fails, the log still holds everything, and the next write says why.
 */
export function checkpointsOf(main: Session, background: Session, mostPages: number) {
  let commits = 0;
  let lull: NodeJS.Timeout | undefined;
  let busy = false;

  function alone(work: () => Promise<unknown>): void {
    if (busy) return;
    busy = true;
    work()
      .catch(() => {})
      .finally(() => (busy = false));
  }

  /** The log starts afresh only once all of it is copied. So each pass takes what came during the last. */
  async function underLoad(): Promise<void> {
    const { log, checkpointed } = await checkpoint(main, "noop");
    if (log < mostPages / 2 || log === checkpointed) return;
    for (const session of [background, background, main]) await checkpoint(session, "passive");
    commits = 0;
  }

  function inLull(): Promise<unknown> {
    commits = 0;
    return checkpoint(main, "passive");
  }

  return {
    writing: () => clearTimeout(lull),
    committed(): void {
      clearTimeout(lull);
      if (++commits % COMMITS_BETWEEN_LOOKS === 0) alone(underLoad);
      if (commits >= COMMITS_BEFORE_A_LULL) lull = setTimeout(() => alone(inLull), LULL_MS).unref();
    },
  };
}
