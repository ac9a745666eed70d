import { listOf } from "../../../shared/domain/text.ts";
import { type RecordedTrace, readSize, type Trace, type TraceRequest } from "../../../shared/domain/trace.ts";
import { openOneShot } from "../../hosts/one-shot.ts";
import { parseRequest, traceFlow } from "../../playbooks/lib/trace/trace-flow.ts";
import { exitCodeAfter, interrupted } from "../../terminal/interrupt.ts";
import { note, printJson, progress } from "../../terminal/output.ts";
import { EXIT_FOR_RESULT, printTrace } from "../../terminal/views/trace.ts";
import { answerOffline } from "../../worker/diagnosis/offline.ts";
import { type ConfigOptions, readConfig } from "./settings.ts";

type Recording = RecordedTrace["recording"];

interface TraceOptions extends ConfigOptions, Pick<TraceRequest, "protocol"> {
  size?: string;
  ipv4?: boolean;
  ipv6?: boolean;
  apiOnly?: boolean;
  json?: boolean;
  server?: boolean;
  url: string;
}

function report(trace: Trace, recording: Recording, json: boolean | undefined): number {
  if (json) printJson({ ...trace, recording });
  else printTrace(trace);
  return EXIT_FOR_RESULT[trace.result];
}

export async function trace(from: string, to: string, options: TraceOptions): Promise<number> {
  const { protocol, size, ipv4, ipv6, cluster, apiOnly } = options;
  const request: TraceRequest = {
    from,
    to,
    protocol,
    size: readSize(size),
    family: ipv6 ? 6 : ipv4 ? 4 : undefined,
  };
  parseRequest(request);
  if (options.server) return (await import("./server-traces.ts")).traceOnServer(request, options);
  const oneShot = await openOneShot(await readConfig(options));
  const onProgress = (labels: readonly string[]) => progress(`Reading ${listOf(labels, 2)}`);
  try {
    const outcome = await Promise.race([
      interrupted(),
      oneShot.record(cluster, traceFlow(request), { apiOnly, onProgress }),
    ]).finally(() => progress(""));
    if (typeof outcome !== "string")
      return report(outcome.answer, { request, facts: outcome.facts }, options.json);
    note("Interrupted. Removing the probe pods first.");
    return exitCodeAfter(outcome);
  } finally {
    await oneShot.close();
  }
}

export function replayTrace(recording: Recording, json: boolean | undefined): number {
  const recorded = new Map(recording.facts.map(({ key, evidence }) => [key, evidence]));
  const { result } = answerOffline(traceFlow(recording.request), ({ key }) => recorded.get(key));
  if (!json) note("Replaying a recorded trace. No cluster is asked.\n");
  return report(result, recording, json);
}
