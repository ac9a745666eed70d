import type { NewSignal } from "../../shared/domain/signal.ts";
import type { Workshop } from "./workshop.ts";

export async function acceptSignals({ store, dispatcher, metrics }: Workshop, signals: readonly NewSignal[]) {
  const source = signals[0]?.source;
  if (source === undefined) return { stored: 0, repeated: 0 };
  const { stored, repeated, jobs } = await store.accept(signals);
  for (const job of jobs) dispatcher.send(job);
  if (stored > 0) metrics.signals.inc({ source, result: "new" }, stored);
  if (repeated > 0) metrics.signals.inc({ source, result: "repeat" }, repeated);
  return { stored, repeated };
}
