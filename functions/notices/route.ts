import { z } from "zod";
import type { Status, StoredIncident } from "../../shared/domain/incident.ts";
import { ObjectRef } from "../../shared/domain/target.ts";
import { Timestamp } from "../../shared/domain/time.ts";
import { IncidentSummary } from "../chatops/incident-summary.ts";
import type { IncidentChange } from "../worker/plugins.ts";

/** One change of an incident, as it waits in the outbox. */
export const Notice = z.object({
  /** The same on every attempt. */
  id: z.string(),
  at: Timestamp,
  incident: IncidentSummary,
  /** What the journal gained. `changed` is what a step wrote or worked on. */
  entries: z.array(
    z.object({ actor: z.string(), type: z.string(), summary: z.string(), changed: ObjectRef.optional() }),
  ),
  /** It is sent no sooner, and only if the incident still has this status and plan by then. */
  ifStillAt: z.number().optional(),
});
export type Notice = z.infer<typeof Notice>;

/** What a route keeps about one incident, such as the message that it posted. */
export interface RouteState {
  load<T>(schema: z.ZodType<T>): Promise<T | undefined>;
  save(value: unknown): Promise<void>;
}

/** Somewhere that notices go. Each route has its own line in the outbox, so one outage holds up no other. */
export interface Route {
  /** Set if the receiver is a cluster's API server. */
  cluster?: string;
  name: string;
  /**
   * Runs inside the incident's transaction. A number is a delay, for news only if the incident stands still.
   * `announced` says whether this route has selected a change of this incident before.
   */
  select(change: IncidentChange, announced: () => Promise<boolean>): Promise<boolean | number>;
  /** A program wants every incident. People are told once of a doubt that a storm raises again and again. */
  forPeople?: boolean;
  /** It shows the present state, so an incident's waiting notices are sent as one. */
  merges?: boolean;
  /** Any error but `SlowDown` and `Undeliverable` keeps the notice, for another attempt. */
  send(notice: Notice, state: RouteState): Promise<void>;
}

export interface Filter {
  clusters?: readonly string[] | undefined;
  statuses?: readonly Status[] | undefined;
}

export function covers({ clusters }: Filter, { target }: StoredIncident): boolean {
  return clusters?.includes(target.cluster) ?? true;
}

/** A storm is many incidents that are diagnosed and then merged into one, so neither state is news. */
export function isNews({ status, mergedInto }: StoredIncident): boolean {
  return status !== "diagnosing" && mergedInto === null;
}

/** Whether a route for people takes this incident. Unless it asks, it is spared alerts that came to nothing. */
export function concernsPeople(filter: Filter, incident: StoredIncident, usual: readonly Status[]): boolean {
  if (!covers(filter, incident) || !isNews(incident)) return false;
  if (filter.statuses) return filter.statuses.includes(incident.status);
  return usual.includes(incident.status) || incident.outcome === "observed" || incident.requested !== null;
}

export function hasMoved({ before, after }: IncidentChange): boolean {
  return before?.status !== after.status || before.plan?.hash !== after.plan?.hash;
}

export type Entries = { entries: readonly { type: string }[] };
const has = ({ entries }: Entries, wanted: string) => entries.some(({ type }) => type === wanted);

/** A fault that outlived its incident has since been found gone. */
export const faultIsGone = (change: Entries): boolean => has(change, "fault-gone");

export const isTaken = (change: Entries): boolean => has(change, "taken");

const isClosedByPerson = (change: Entries): boolean => has(change, "escalation-closed");

/** An `explained` doubt has turned out to be a fault, which has an incident of its own. */
export const endsEscalation = (change: Entries): boolean =>
  faultIsGone(change) || isClosedByPerson(change) || has(change, "explained");
