import { z } from "zod";
import type { Post } from "../../../shared/clients/post.ts";
import type { PagerDutyRoute } from "../../../shared/config/notices.ts";
import { describeTarget } from "../../../shared/domain/target.ts";
import { clip } from "../../../shared/domain/text.ts";
import { linksOf } from "../../chatops/message.ts";
import {
  covers,
  type Entries,
  endsEscalation,
  hasMoved,
  isNews,
  isTaken,
  type Notice,
  type Route,
} from "../route.ts";

const REASONS = {
  escalated: { words: "A person is needed", severity: "critical" },
  "awaiting-approval": { words: "Approval needed", severity: "error" },
  deferred: { words: "A repair is held up", severity: "warning" },
};
type Reason = keyof typeof REASONS;

/** The pages that are open for an incident. */
const Open = z.array(z.enum(["escalated", "awaiting-approval", "deferred"]));

type State = Pick<Notice["incident"], "status" | "outcome" | "mergedInto" | "continues">;

const isHandled = (change: Entries) => isTaken(change) || endsEscalation(change);

/** A page about a wait ends with the wait. An escalation's lasts until it is closed, or the fault is known to be over. */
function isOver(reason: Reason, { status, outcome }: State, change: Entries): boolean {
  if (reason !== "escalated") return status !== reason;
  if (status === "no-action") return outcome !== "observed";
  return status === "repaired" || status === "mitigated" || endsEscalation(change);
}

/** An incident that has not paged holds the page of the escalation that it continues, and so has to end it. */
function endsEarlierPage(incident: State, change: Entries): boolean {
  return !!incident.continues && !incident.mergedInto && isOver("escalated", incident, change);
}

export function pagerDutyRoute(config: PagerDutyRoute, post: Post, publicUrl?: string): Route {
  const pageFor = (status: string) => config.statuses.find((reason) => reason === status);

  async function send(action: string, reason: Reason, id: string, fields: object = {}) {
    // A key for each reason: an escalation must page again after an approval's page was acknowledged.
    const event = { event_action: action, dedup_key: `kubemend/${id}/${reason}`, ...fields };
    await post(config.url, JSON.stringify({ routing_key: config.routingKey.reveal(), ...event }));
  }

  function details(reason: Reason, { incident, at }: Notice): object {
    const { target, fault, summary } = incident;
    const { words, severity } = REASONS[reason];
    return {
      payload: {
        summary: clip(`${words}, ${describeTarget(target)}: ${fault?.summary ?? summary}`, 1000),
        severity,
        timestamp: at,
        source: target.name,
        group: target.cluster,
        component: fault?.subject ?? undefined,
        class: fault?.cause,
        custom_details: incident,
      },
      client: "kubemend",
      links: linksOf(incident, publicUrl),
    };
  }

  return {
    name: config.name,
    forPeople: true,
    async select(change, announced) {
      const { after } = change;
      if (covers(config, after) && change.entries.length > 0 && endsEarlierPage(after, change)) return true;
      if (isHandled(change)) return announced();
      const graver = change.before?.quiet && !after.quiet && after.status === "escalated" && !after.plan;
      if (after.status === "diagnosing" || !(hasMoved(change) || graver)) return false;
      if (after.quiet && after.status === "escalated" && !after.plan) return announced();
      const reason = covers(config, after) && isNews(after) ? pageFor(after.status) : undefined;
      if (reason === undefined) return announced();
      return reason === "escalated" || config.after;
    },
    async send(notice, state) {
      const { id, continues } = notice.incident;
      const open = (await state.load(Open)) ?? [];
      const reason = isHandled(notice) ? undefined : pageFor(notice.incident.status);
      const over = open.filter((earlier) => isOver(earlier, notice.incident, notice));
      const opening = reason && !open.includes(reason) ? [reason] : [];
      // Kept first, since a trigger that timed out may have paged all the same.
      if (opening.length > 0) await state.save([...open, ...opening]);
      if (reason) await send("trigger", reason, id, details(reason, notice));
      // Only once its successor has paged, so that the fault is never without a page.
      if (continues && (reason || (open.length === 0 && endsEarlierPage(notice.incident, notice))))
        await send("resolve", "escalated", continues);
      if (isTaken(notice) && open.includes("escalated")) await send("acknowledge", "escalated", id);
      for (const earlier of over) await send("resolve", earlier, id);
      if (over.length > 0) await state.save([...open, ...opening].filter((page) => !over.includes(page)));
    },
  };
}
