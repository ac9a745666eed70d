import { type Actor, SYSTEM_CHAIN } from "../../shared/domain/journal.ts";
import { Pause } from "../../shared/domain/overview.ts";
import { describePause } from "../../shared/domain/pause.ts";
import { plainLine } from "../../shared/domain/text.ts";
import { iso } from "../../shared/domain/time.ts";
import type { RecordKind, StoreReader, Transaction } from "../../shared/store/store.ts";

const PAUSES: RecordKind<Pause> = { name: "pause", schema: Pause };
const keyOf = (cluster: string | null) => (cluster === null ? "all" : `cluster/${cluster}`);

export async function listPauses(store: StoreReader): Promise<Pause[]> {
  return (await store.records.list(PAUSES)).map(({ value }) => value);
}

export async function pauseOn(store: StoreReader, cluster: string): Promise<Pause | undefined> {
  return (await listPauses(store)).find((pause) => pause.cluster === null || pause.cluster === cluster);
}

export async function pauseRepairs(
  tx: Transaction,
  { cluster, forMs, reason = "" }: { cluster?: string; forMs?: number; reason?: string },
  { name: by, via }: Actor,
): Promise<Pause> {
  const now = await tx.now();
  const until = forMs === undefined ? null : iso(now + forMs);
  const pause = { cluster: cluster ?? null, by, reason: plainLine(reason), since: iso(now), until };
  await tx.records.put(PAUSES, keyOf(pause.cluster), pause, { ttlMs: forMs });
  const summary = `${describePause(pause)}.`;
  await tx.appendJournal(SYSTEM_CHAIN, [{ actor: by, type: "paused", summary, data: { ...pause, via } }]);
  return pause;
}

export async function liftPause(tx: Transaction, { cluster }: Pause): Promise<void> {
  await tx.records.delete(PAUSES, keyOf(cluster));
}
