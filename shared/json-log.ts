import { pino } from "pino";
import type { Config } from "./config/schema.ts";
import type { Log } from "./log.ts";

/** One JSON object a line, on standard output. */
export function jsonLog({ level }: Config["log"]): Log {
  return pino({
    level,
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (label) => ({ level: label }) },
  });
}
