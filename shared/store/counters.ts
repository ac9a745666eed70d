import { overRows, type Session } from "./database.ts";

type Counter = "signals" | "signal-bytes" | "incidents";

/** A counter is the sum of its shards. Intake writes others, so it never waits for the engine's row. */
export const ENGINE_SHARD = 0;

export async function addToCounters(
  session: Session,
  shard: number,
  amounts: Partial<Record<Counter, number>>,
): Promise<void> {
  await overRows(
    session,
    Object.entries(amounts).map(([name, amount]) => [name, shard, amount]),
    (values) => `insert into counters (name, shard, value) ${values}
      on conflict (name, shard) do update set value = counters.value + excluded.value`,
  );
}

export async function readCounter({ db }: Session, name: Counter): Promise<number> {
  const shards = await db.selectFrom("counters").select("value").where("name", "=", name).execute();
  return shards.reduce((sum, { value }) => sum + value, 0);
}
