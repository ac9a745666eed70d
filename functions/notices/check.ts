import { outbound } from "../../shared/clients/outbound.ts";
import type { SlackConfig } from "../../shared/config/notices.ts";
import type { Config } from "../../shared/config/schema.ts";
import { type Check, check } from "../../shared/domain/check.ts";

async function* checkSlack(slack: SlackConfig): AsyncIterable<Check> {
  const { slackApi, checkAppToken } = await import("../chatops/slack/web-api.ts");
  yield check("Slack bot token", async () => `Signed in as ${await slackApi(slack).identity()}`);
  const { appToken } = slack;
  if (!appToken) return;
  yield check("Slack app token", () => checkAppToken(slack, appToken).then(() => "Socket Mode is on"));
}

/** Tries chat and each route without posting or paging, so a route's own credential stays untested. */
export async function* checkConnections({ chat, notices }: Config): AsyncIterable<Check> {
  if (chat.slack) yield* checkSlack(chat.slack);
  for (const { name, url } of notices.routes) {
    const { origin, host } = new URL(typeof url === "string" ? url : url.reveal());
    yield check(`route ${name}`, async () => {
      await outbound({ service: `the receiver of route ${name}` }).fetch(origin, { method: "HEAD" });
      return `${host} answers. Only a notice can test the route's key or path.`;
    });
  }
}
