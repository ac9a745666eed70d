import { z } from "zod";
import { ENGINE } from "../../../shared/domain/journal.ts";
import { digest } from "../../../shared/domain/json.ts";
import { bulleted, detailsMessage, headline, incidentMessage, type Message } from "../../chatops/message.ts";
import { toSlack } from "../../chatops/slack/blocks.ts";
import type { SlackApi } from "../../chatops/slack/web-api.ts";
import { describeEntry } from "../../views/journal.ts";
import { isWorthTelling } from "../observer.ts";
import { concernsPeople, type Filter, hasMoved, type Notice, type Route, type RouteState } from "../route.ts";

const USUAL = [
  "awaiting-approval",
  "deferred",
  "repairing",
  "verifying",
  "repaired",
  "mitigated",
  "escalated",
  "undone",
] as const;

/** The incident's message, with digests of what it and its thread show, so that a retry repeats nothing. */
const Thread = z.object({
  channel: z.string(),
  ts: z.string(),
  shown: z.string(),
  details: z.string().optional(),
  /** The last call for a person that reached the channel. */
  called: z.string().optional(),
});
type Thread = z.infer<typeof Thread>;

/** The message itself says all that these entries do. */
const OPENING = ["opened", "diagnosed", "planned", "awaiting-approval"];
const MOST_ENTRIES = 20;

function callForPerson({ incident: { status, plan } }: Notice): string | undefined {
  return status === "escalated" || status === "awaiting-approval" ? `${status} ${plan?.hash}` : undefined;
}

function progressMessage({ entries, incident }: Notice, isFirst: boolean): Message | undefined {
  const told = entries.filter(({ type }) => !(isFirst && OPENING.includes(type))).slice(-MOST_ENTRIES);
  // An incident that was born closed has no progress to report.
  if (told.length === 0 || (isFirst && told.length === 1)) return undefined;
  const lines = told.map((entry) => {
    const text = describeEntry(entry);
    return entry.actor === ENGINE || text.includes(entry.actor) ? text : `${text} (${entry.actor})`;
  });
  return { preview: headline(incident), parts: [{ lines: [headline(incident), ...bulleted(lines)] }] };
}

/** One message for each incident, updated in place, with details and progress in its thread. */
export function slackRoute(
  config: Filter & { name: string; channel: string },
  connect: () => Promise<SlackApi>,
  publicUrl?: string,
): Route {
  async function showPresent(slack: SlackApi, notice: Notice, state: RouteState) {
    const content = toSlack(incidentMessage(notice.incident, publicUrl));
    const shown = digest(content);
    const known = await state.load(Thread);
    const isStillThere = known && (known.shown === shown || (await slack.update(known, content)));
    const thread: Thread = isStillThere
      ? { ...known, shown }
      : { ...(await slack.post(config.channel, content)), shown, called: callForPerson(notice) };
    if (known?.shown !== shown) await state.save(thread);
    return { thread, isFirst: !isStillThere };
  }

  return {
    name: config.name,
    forPeople: true,
    merges: true,
    async select(change, announced) {
      const { before, after, entries } = change;
      const differs = hasMoved(change) || before?.summary !== after.summary || entries.some(isWorthTelling);
      return differs && (concernsPeople(config, after, USUAL) || announced());
    },
    async send(notice, state) {
      const slack = await connect();
      let { thread, isFirst } = await showPresent(slack, notice, state);

      const details = detailsMessage(notice.incident);
      const detailed = digest([notice.incident.fault?.cause, notice.incident.plan?.hash]);
      if (details && thread.details !== detailed) {
        await slack.reply(thread, toSlack(details));
        thread = { ...thread, details: detailed };
        await state.save(thread);
      }

      // An edit notifies nobody, so a new call for a person is also sent to the channel.
      const called = callForPerson(notice);
      const progress = progressMessage(notice, isFirst);
      if (progress)
        await slack.reply(thread, toSlack(progress), called !== undefined && called !== thread.called);
      if (called && called !== thread.called) await state.save({ ...thread, called });
    },
  };
}
