import type { Finding } from "../../shared/domain/finding.ts";
import { type Incident, leadFinding } from "../../shared/domain/incident.ts";
import type { Pause } from "../../shared/domain/overview.ts";
import { describePause } from "../../shared/domain/pause.ts";
import { formatDuration, SECOND } from "../../shared/domain/time.ts";

/** `12m ago`, `in 1h59m`. */
export function relativeTime(at: string, now: number): string {
  const ms = Date.parse(at) - now;
  if (Number.isNaN(ms)) return at;
  if (Math.abs(ms) < SECOND) return "just now";
  const span = formatDuration(Math.abs(ms)).replace(/(?<=[dhm])\d+s$/, "");
  return ms < 0 ? `${span} ago` : `in ${span}`;
}

export const shortHash = (hash: string): string => hash.slice(0, 12);

export function describeCause({ verdict, summary }: Finding): string {
  return verdict === "fault" ? summary : `Likely: ${summary}`;
}

/** For a row of a list: what is wrong, or else why the incident stands where it does. */
export function describeIncident(incident: Pick<Incident, "findings" | "summary">): string {
  const lead = leadFinding(incident);
  return lead ? describeCause(lead) : incident.summary;
}

export function describeStatus({ status, outcome }: Pick<Incident, "status" | "outcome">): string {
  return outcome ? `${status} (${outcome})` : status;
}

/** A pause that holds now, and when it ends. */
export function pauseNotice(pause: Pause, now: number): string {
  const end = pause.until ? `ends ${relativeTime(pause.until, now)}` : "lasts until someone resumes repairs";
  return `${describePause(pause)}. The pause ${end}.`;
}
