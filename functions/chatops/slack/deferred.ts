import { randomUUID } from "node:crypto";
import { z } from "zod";
import { MINUTE } from "../../../shared/domain/time.ts";
import type { RecordKind } from "../../../shared/store/store.ts";
import type { EngineServices } from "../../worker/engine-services.ts";
import { Interaction, type SlackRequests, SlashCommand, WORKING } from "./payloads.ts";

export const SLACK_JOB = "slack-request";
export const SLACK_TRACE_JOB = "slack-trace";

const Deferred = z.object({ at: z.number(), request: z.union([SlashCommand, Interaction]) });
export const deferred: RecordKind<z.infer<typeof Deferred>> = { name: "slack-deferred", schema: Deferred };

/** As long as Slack's response URL works. */
const KEPT_FOR = { ttlMs: 30 * MINUTE };

/** Acknowledges once the request is on disk, and leaves it to a worker, which answers through the response URL. */
export function deferredRequests({
  store,
  dispatcher,
}: Pick<EngineServices, "store" | "dispatcher">): SlackRequests {
  async function defer(request: z.infer<typeof Deferred>["request"]) {
    const job = { kind: SLACK_JOB, id: randomUUID() };
    await store.transact(async (tx) => {
      await tx.records.put(deferred, job.id, { at: await tx.now(), request }, KEPT_FOR);
      await tx.wake(job);
    });
    dispatcher.send(job);
    return WORKING;
  }
  return { command: defer, interaction: defer };
}
