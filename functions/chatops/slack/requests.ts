import { z } from "zod";
import { poster } from "../../../shared/clients/post.ts";
import type { SlackConfig } from "../../../shared/config/notices.ts";
import { messageOf } from "../../../shared/domain/failure.ts";
import type { Actor } from "../../../shared/domain/journal.ts";
import { MINUTE } from "../../../shared/domain/time.ts";
import type { RecordKind } from "../../../shared/store/store.ts";
import type { Runtime } from "../../worker/runtime.ts";
import { type ChatUser, chatHandler } from "../handler.ts";
import { Decision, type Message, say } from "../message.ts";
import { type SlackContent, toSlack } from "./blocks.ts";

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

/** What both transports do with a request that is known to come from Slack. */
export interface SlackRequests {
  /** False if a request with this key has been seen, by any replica. */
  isFirst(key: string): Promise<boolean>;
  /** Each gives the acknowledgement's body by `deadline`. Slower work goes on, and answers later. */
  command(command: z.infer<typeof SlashCommand>, deadline: number): Promise<Reply>;
  interaction(interaction: z.infer<typeof Interaction>, deadline: number): Promise<Reply>;
}

/** Slack gives up after three seconds, the way there and back included. */
export const ACKNOWLEDGE_WITHIN_MS = 2000;

const seen: RecordKind<true> = { name: "slack-request", schema: z.literal(true) };
/** A signature is good for five minutes either side of its timestamp. */
const SEEN_FOR = { ttlMs: 11 * MINUTE };

/** The result, or undefined if it is not there by `deadline`. */
export async function until<T>(deadline: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.max(0, deadline - Date.now()));
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? "");
  } catch {
    return undefined;
  }
}

function actorAmong(members: SlackConfig["operators"], name: string, via: string): Actor | undefined {
  const grants = members
    .map((member) => (typeof member === "string" ? { user: member, clusters: undefined } : member))
    .filter(({ user }) => user === name);
  if (grants.length === 0) return undefined;
  if (grants.some(({ clusters }) => clusters === undefined)) return { name, via };
  return { name, via, clusters: grants.flatMap(({ clusters }) => clusters ?? []) };
}

/** Rights go by member ID, since anyone can take any display name. */
function chatUserOf(
  { operators, viewers }: SlackConfig,
  name: string,
  channel: string | undefined,
): ChatUser {
  const via = `slack ${channel ?? "app"}`;
  const reader = viewers ? actorAmong([...viewers, ...operators], name, via) : { name, via };
  return { name, reader, operator: actorAmong(operators, name, via) };
}

/** Slack escapes three characters in what was typed, and may turn a host's name into a link. */
function asTyped(text: string): string {
  return text
    .replace(/<https?:\/\/[^|<>]*\|([^<>]*)>/g, "$1")
    .replaceAll("&lt;", "<")
    .replaceAll("&gt;", ">")
    .replaceAll("&amp;", "&");
}

function decisionOf({ actions: [action] }: z.infer<typeof Interaction>): Decision | undefined {
  const about = Decision.omit({ verb: true }).safeParse(parseJson(action?.value)).data;
  return Decision.safeParse({ ...about, verb: action?.action_id }).data;
}

const replyOf = (message: Message): Reply => ({
  response_type: "ephemeral",
  replace_original: false,
  ...toSlack(message),
});

export function slackRequests(slack: SlackConfig, runtime: Runtime): SlackRequests {
  const chat = chatHandler(runtime);
  const post = poster("Slack");
  const working = () => replyOf(say("Working on it…"));

  async function respond(url: string | undefined, reply: Promise<Reply>): Promise<void> {
    try {
      if (url) await post(url, JSON.stringify(await reply));
    } catch (error) {
      runtime.log.warn({ reason: messageOf(error) }, "Could not answer a Slack user");
    }
  }

  return {
    isFirst: (key) => runtime.store.records.putNew(seen, key, true, SEEN_FOR),
    async command({ text, user_id, channel_id, response_url }, deadline) {
      const reply = chat.command(asTyped(text), chatUserOf(slack, user_id, channel_id)).then(replyOf);
      const inTime = await until(deadline, reply);
      if (!inTime) void respond(response_url, reply);
      return inTime ?? working();
    },
    async interaction(interaction, deadline) {
      const { user, channel, response_url } = interaction;
      const decision = decisionOf(interaction);
      const answer = decision
        ? chat.press(decision, chatUserOf(slack, user.id, channel?.id))
        : Promise.resolve(say("kubemend does not know that button."));
      const reply = answer.then(replyOf);
      // Slack does not show the body that acknowledges a press. The wait is for Lambda, which freezes after it.
      await until(deadline, respond(response_url, reply));
      return (await until(deadline, reply)) ?? working();
    },
  };
}
