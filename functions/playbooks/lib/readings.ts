import { z } from "zod";
import type { Fact } from "../../../shared/domain/evidence.ts";
import { again } from "../../../shared/domain/evidence.ts";
import { Duration } from "../../../shared/domain/time.ts";

/** For faults that may mend themselves: how long to wait before reading the evidence a second time. */
export const settleSettings = (wait: string) => z.strictObject({ settle: Duration.prefault(wait) });

/** How a fact is read: as it is, or a second time. */
export type Reading = <T>(fact: Fact<T>) => Fact<T>;
export const firstReading: Reading = (fact) => fact;
export const readingAfter =
  (delayMs: number): Reading =>
  (fact) =>
    again(fact, delayMs);
