import type { Config } from "../shared/config/schema.ts";
import type { Log } from "../shared/log.ts";
import { localQueue } from "./local.ts";
import type { Queue } from "./queue.ts";

/** Succeeds while the broker is down: kubemend must start, and take alerts, without it. */
export async function openQueue(config: Config["queue"], log: Log): Promise<Queue> {
  const url = config.url.reveal();
  if (url === "local:") return localQueue(config.retryAfter);
  if (url.startsWith("redis")) return (await import("./bullmq.ts")).bullQueue(config, log);
  return (await import("./sqs.ts")).sqsQueue(config, log);
}
