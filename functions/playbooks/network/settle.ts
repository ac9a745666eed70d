import { z } from "zod";
import { Duration } from "../../../shared/domain/time.ts";

/** For faults that may mend themselves: how long to wait before reading the evidence a second time. */
export const settleSettings = (wait: string) => z.strictObject({ settle: Duration.prefault(wait) });
