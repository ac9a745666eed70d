import {
  type Logger,
  LogLevel,
  WebAPIPlatformError,
  WebAPIRateLimitedError,
  WebAPIRequestError,
  WebClient,
} from "@slack/web-api";
import { z } from "zod";
import { type Outbound, outbound } from "../../../shared/clients/outbound.ts";
import { SlowDown, Undeliverable } from "../../../shared/clients/post.ts";
import { quoteAnswer } from "../../../shared/clients/quote.ts";
import type { SlackConfig } from "../../../shared/config/notices.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import type { Secret } from "../../../shared/domain/secret.ts";
import { plainLine } from "../../../shared/domain/text.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import type { SlackContent } from "./blocks.ts";

const Posted = z.object({ channel: z.string(), ts: z.string() });
type Posted = z.infer<typeof Posted>;

export interface SlackApi {
  post(channel: string, content: SlackContent): Promise<Posted>;
  /** False when the message has been deleted, or is too old to edit. */
  update(message: Posted, content: SlackContent): Promise<boolean>;
  /** Goes to the channel itself when the thread takes no replies. */
  reply(parent: Posted, content: SlackContent, alsoInChannel?: boolean): Promise<void>;
  /** Who the bot token belongs to. */
  identity(): Promise<string>;
}

const drop = () => {};
/** The SDKs log to the console, tokens included at some levels. What matters comes back as an error. */
export const quietLogger: Logger = {
  ...{ debug: drop, info: drop, warn: drop, error: drop, setLevel: drop, setName: drop },
  getLevel: () => LogLevel.ERROR,
};

export const slackOutbound = (): Outbound => outbound({ service: "Slack", timeoutMs: 10 * SECOND });

/** The outbox does the retrying, so the SDK must do none. */
export function clientOptions({ apiUrl }: SlackConfig, way: Outbound) {
  return {
    slackApiUrl: apiUrl,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    fetch: (
      url: string | URL,
      init: { method?: string; headers?: Record<string, string>; body?: unknown } = {},
    ) =>
      way.fetch(url, {
        method: init.method,
        headers: init.headers,
        body: z.string().optional().parse(init.body),
      }),
  };
}

const BAD_CONTENT = [
  "invalid_blocks",
  "invalid_blocks_format",
  "msg_blocks_too_long",
  "msg_too_long",
  "no_text",
];
const NOT_EDITABLE = ["message_not_found", "cant_update_message", "edit_window_closed"];
const THREAD_CLOSED = [
  "restricted_action_thread_locked",
  "restricted_action_non_threadable_channel",
  "cannot_reply_to_message",
  "thread_not_found",
  "message_not_found",
];

const NEW_TOKEN = "Check botToken and appToken under chat.slack.";
const REMEDIES: Record<string, string> = {
  invalid_auth: NEW_TOKEN,
  not_authed: NEW_TOKEN,
  token_revoked: NEW_TOKEN,
  account_inactive: NEW_TOKEN,
  not_allowed_token_type: NEW_TOKEN,
  missing_scope: "Install the app from infra/slack/manifest.yaml; an app token needs connections:write.",
  channel_not_found: "Give the channel's ID, and invite the app if the channel is private.",
  not_in_channel: "Invite the app to the channel.",
  is_archived: "Unarchive the channel, or name another.",
};

const codeOf = (error: unknown) => (error instanceof WebAPIPlatformError ? error.data.error : undefined);

/** Says whether and when another attempt can help. */
export function classified(error: unknown, token: Secret): Error {
  if (error instanceof WebAPIRateLimitedError) return new SlowDown(error.retryAfter * SECOND);
  if (error instanceof WebAPIRequestError && error.original instanceof Failure) return error.original;
  const code = codeOf(error);
  const reason = `Slack answered: ${quoteAnswer(code ?? messageOf(error), [token.reveal()])}.`;
  if (code && BAD_CONTENT.includes(code)) return new Undeliverable(reason);
  const remedy = code && Object.hasOwn(REMEDIES, code) ? REMEDIES[code] : undefined;
  return new Failure(remedy ? "denied" : "unavailable", reason, remedy ?? "Check Slack's status page.");
}

const rethrower =
  (token: Secret) =>
  (error: unknown): never => {
    throw classified(error, token);
  };

function webClient(config: SlackConfig, token: Secret): WebClient {
  return new WebClient(token.reveal(), { ...clientOptions(config, slackOutbound()), logger: quietLogger });
}

export function slackApi(config: SlackConfig): SlackApi {
  const { chat, auth } = webClient(config, config.botToken);
  const rethrow = rethrower(config.botToken);
  const inert = { unfurl_links: false, unfurl_media: false, mrkdwn: false, parse: "none" } as const;
  return {
    post: async (channel, content) =>
      Posted.parse(await chat.postMessage({ channel, ...content, ...inert }).catch(rethrow)),
    update: ({ channel, ts }, content) =>
      chat.update({ channel, ts, ...content, parse: "none" }).then(
        () => true,
        (error: unknown) => !NOT_EDITABLE.includes(codeOf(error) ?? "") && rethrow(error),
      ),
    async reply({ channel, ts }, content, alsoInChannel = false) {
      const message = { channel, ...content, ...inert };
      const threaded = { ...message, thread_ts: ts };
      await chat
        .postMessage(alsoInChannel ? { ...threaded, reply_broadcast: true } : threaded)
        .catch((error: unknown) =>
          THREAD_CLOSED.includes(codeOf(error) ?? "") ? chat.postMessage(message) : Promise.reject(error),
        )
        .catch(rethrow);
    },
    async identity() {
      const { user, team } = await auth.test().catch(rethrow);
      return plainLine(`${user} in ${team}`, 100);
    },
  };
}

/** Asks for a socket's address, and does not connect to it. */
export async function checkAppToken(config: SlackConfig, appToken: Secret): Promise<void> {
  await webClient(config, appToken).apps.connections.open().catch(rethrower(appToken));
}
