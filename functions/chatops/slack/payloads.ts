// What Slack sends and expects. Lambda's intake loads this, so it imports nothing of the engine.
import { z } from "zod";
import { MINUTE } from "../../../shared/domain/time.ts";
import type { RecordKind, Store } from "../../../shared/store/store.ts";
import type { SlackContent } from "./blocks.ts";

const Id = z.string().regex(/^[\w-]{1,64}$/);
const ResponseUrl = z.url({ protocol: /^https?$/ }).optional();

export const SlashCommand = z.object({
  text: z.string().default(""),
  user_id: Id,
  channel_id: Id.optional(),
  response_url: ResponseUrl,
});

export const Interaction = z.object({
  user: z.object({ id: Id }),
  channel: z.object({ id: Id }).nullish(),
  response_url: ResponseUrl,
  actions: z.array(z.object({ action_id: z.string(), value: z.string().optional() })).default([]),
});

export type Reply = SlackContent & { response_type: "ephemeral"; replace_original: false };

const text = "Working on it…";
export const WORKING: Reply = {
  response_type: "ephemeral",
  replace_original: false,
  text,
  blocks: [{ type: "section", text: { type: "plain_text", text } }],
};

/** What both transports do with a request that is known to come from Slack. */
export interface SlackRequests {
  /** Each gives the acknowledgement's body by `deadline`. Slower work goes on, and answers later. */
  command(command: z.infer<typeof SlashCommand>, deadline: number): Promise<Reply>;
  interaction(interaction: z.infer<typeof Interaction>, deadline: number): Promise<Reply>;
}

/** Slack gives up after three seconds, the way there and back included. */
export const ACKNOWLEDGE_WITHIN_MS = 2000;

const seen: RecordKind<true> = { name: "slack-request", schema: z.literal(true) };
/** A signature is good for five minutes either side of its timestamp. */
const SEEN_FOR = { ttlMs: 11 * MINUTE };

/** False if a request with this key has been seen, by any replica. */
export const isFirst = (store: Store, key: string) => store.records.putNew(seen, key, true, SEEN_FOR);

/** The result, or undefined if it is not there by `deadline`. */
export async function until<T>(deadline: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.max(0, deadline - Date.now()));
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}
