import type { Post } from "../../../shared/clients/post.ts";
import { SlowDown } from "../../../shared/clients/post.ts";
import type { IncomingRoute } from "../../../shared/config/notices.ts";
import { SECOND } from "../../../shared/domain/time.ts";
import { toMattermost } from "../../chatops/mattermost.ts";
import { incidentMessage, type Message } from "../../chatops/message.ts";
import { toTeams } from "../../chatops/teams.ts";
import { concernsPeople, faultIsGone, hasMoved, type Notice, type Route } from "../route.ts";

const FORMATS = { mattermost: toMattermost, teams: toTeams };

/** Each notice is a new post, so the steps in between are left out. */
const USUAL = ["awaiting-approval", "repaired", "mitigated", "escalated", "undone"] as const;

function messageOf(notice: Notice, publicUrl?: string): Message {
  const { id, status, plan } = notice.incident;
  const message = incidentMessage(notice.incident, publicUrl);
  if (status !== "awaiting-approval" || !plan) return message;
  const lines = [`kubemend approve ${id} --plan ${plan.hash}`];
  return { ...message, parts: [...message.parts, { heading: "To approve", lines, code: true }] };
}

/** A chat's incoming webhook, which can neither edit a post nor take a press. */
export function incomingRoute(config: IncomingRoute, post: Post, publicUrl?: string): Route {
  return {
    name: config.name,
    forPeople: true,
    async select(change, announced) {
      const { after } = change;
      if (faultIsGone(change)) return announced();
      if (!hasMoved(change)) return false;
      // Whoever was asked for an approval should hear that none is needed any more.
      if (after.status === "no-action" && !config.statuses && (await announced())) return true;
      const isUnderWay = ["deferred", "repairing", "verifying"].includes(after.status);
      return concernsPeople(config, after, USUAL) && (config.statuses !== undefined || !isUnderWay);
    },
    async send(notice) {
      const answer = await post(
        config.url.reveal(),
        JSON.stringify(FORMATS[config.type](messageOf(notice, publicUrl))),
      );
      // Teams' older connectors report a failure in the body of a 200.
      const [, status] = /Microsoft Teams endpoint returned HTTP error (\d+)/i.exec(answer) ?? [];
      if (status === "429") throw new SlowDown(30 * SECOND);
      if (status) throw new Error(`Teams answered ${status}`);
    },
  };
}
