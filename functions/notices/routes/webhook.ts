import { createHmac } from "node:crypto";
import type { Post } from "../../../shared/clients/post.ts";
import type { WebhookRoute } from "../../../shared/config/notices.ts";
import type { Secret } from "../../../shared/domain/secret.ts";
import { consoleUrl } from "../../views/manual.ts";
import { covers, faultIsGone, hasMoved, isNews, type Route } from "../route.ts";

function signature(key: Secret, content: string): string {
  const bytes = Buffer.from(key.reveal().slice("whsec_".length), "base64");
  return `v1,${createHmac("sha256", bytes).update(content).digest("base64")}`;
}

/** Every change of status, for a program, signed as the Standard Webhooks specification has it. */
export function webhookRoute(config: WebhookRoute, post: Post, publicUrl?: string): Route {
  const keys = config.previousSecret ? [config.secret, config.previousSecret] : [config.secret];
  return {
    name: config.name,
    async select(change, announced) {
      const { after } = change;
      if (faultIsGone(change)) return announced();
      if (!hasMoved(change) || !covers(config, after) || after.status === "diagnosing") return false;
      if (!isNews(after)) return announced();
      return config.statuses?.includes(after.status) ?? true;
    },
    async send(notice) {
      const { id, at, incident } = notice;
      const body = JSON.stringify({
        type: `incident.${faultIsGone(notice) ? "fault-gone" : incident.status}`,
        timestamp: at,
        data: { ...incident, url: consoleUrl(publicUrl, `incidents/${incident.id}`) ?? null },
      });
      // Each attempt is signed anew, or a retry would fall outside the receiver's window.
      const timestamp = String(Math.floor(Date.now() / 1000));
      await post(config.url.reveal(), body, {
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": keys.map((key) => signature(key, `${id}.${timestamp}.${body}`)).join(" "),
      });
    },
  };
}
