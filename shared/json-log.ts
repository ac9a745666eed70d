import { type DestinationStream, pino } from "pino";
import type { Config } from "./config/schema.ts";
import { redactData } from "./domain/redact.ts";
import type { Log } from "./log.ts";

/** One JSON object a line, on standard output. */
export function jsonLog({ level }: Config["log"], destination?: DestinationStream): Log {
  return pino(
    {
      level,
      base: null,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      // These two fields quote errors, which may come from any library or server.
      serializers: { reason: redactData, error: redactData },
    },
    destination,
  );
}
