import type { Config } from "../shared/config/schema.ts";
import { Failure } from "../shared/domain/failure.ts";
import type { Log } from "../shared/log.ts";
import { localQueue } from "./local.ts";
import type { Queue } from "./queue.ts";

export async function openQueue(config: Config["queue"], _log: Log): Promise<Queue> {
  if (config.url.reveal() === "local:") return localQueue();
  throw new Failure("refused", "queue.url names no queue that kubemend knows", 'Use "local:".');
}
