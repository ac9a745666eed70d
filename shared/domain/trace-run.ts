import { z } from "zod";
import { Timestamp } from "./time.ts";
import { RecordedTrace, Trace, TraceRequest } from "./trace.ts";

/** A trace that a server was asked for. */
export const TraceRun = z.object({
  id: z.string(),
  cluster: z.string(),
  request: TraceRequest,
  by: z.string(),
  via: z.string(),
  /** `refused` is for an end that does not exist or may not be traced, and `failed` for kubemend's own trouble. */
  status: z.enum(["queued", "running", "done", "refused", "failed"]),
  /** Null unless it is done. */
  result: Trace.shape.result.nullable(),
  summary: z.string(),
  createdAt: Timestamp,
  endedAt: Timestamp.nullable(),
});
export type TraceRun = z.infer<typeof TraceRun>;

export const TraceAnswer = TraceRun.extend({ trace: Trace.nullable() });
export type TraceAnswer = z.infer<typeof TraceAnswer>;

/** The same as `kubemend trace --json` prints. */
export const TraceExport = Trace.extend(RecordedTrace.shape);
export type TraceExport = z.infer<typeof TraceExport>;

export const isUnderWay = ({ endedAt }: TraceRun): boolean => endedAt === null;
