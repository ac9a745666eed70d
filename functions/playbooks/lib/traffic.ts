import { failed } from "../../../shared/domain/evidence.ts";
import {
  type Check,
  type Outcome,
  passed,
  type Side,
  traffic,
} from "../../../shared/domain/facts/traffic.ts";
import { type Inquiry, MissingEvidence, need } from "../../../shared/domain/inquiry.ts";
import { type Family, familyOf } from "../../../shared/domain/ip.ts";
import { firstReading, readingAfter } from "./readings.ts";

export const NEEDS_TOOLS = "Name an image with socat and iputils in --image or nodeAccess.image.";

export const SMALL_PATHS = ["pod ICMP", "pod TCP", "pod UDP"] as const;
const FULL_PATHS = ["pod ICMP, full size", "pod TCP, full size", "pod UDP, full size"] as const;
const NODE_PATHS = ["node ICMP", "node ICMP, full size", "node TCP", "node UDP"] as const;

export type Path =
  | (typeof SMALL_PATHS | typeof FULL_PATHS | typeof NODE_PATHS)[number]
  | "tunnel ICMP"
  | "Service TCP"
  | "Service endpoint TCP"
  | "DNS Service UDP"
  | "DNS Service TCP"
  | "DNS pod UDP"
  | "DNS cache UDP"
  | "upstream DNS UDP"
  | "upstream ICMP"
  | "gateway ICMP"
  | "outside name"
  | "outside target";

/** Something to send, and what it stands for. `to` is a node, or else the name of a Service or an address. */
export interface Attempt {
  to: string;
  path: Path;
  check: Check;
}

export interface TrafficResult extends Attempt {
  from: string;
  outcome: Outcome;
  works: boolean;
}

/** Checks that the probe image cannot make are left out, unless that is all of them. */
export function* send(
  from: string,
  side: Side,
  attempts: readonly Attempt[],
  reading = firstReading,
): Inquiry<TrafficResult[]> {
  if (attempts.length === 0) return [];
  const checks = attempts.map(({ check }) => check);
  const outcomes = yield* need(reading(traffic({ node: from, side, checks })));
  const results = attempts.map(({ to, path, check }, index) => {
    const outcome = outcomes[index] ?? "silent";
    // No port is expected to be open on a node, and a refusal has crossed the path both ways.
    const works = passed(outcome) || (outcome === "refused" && path.startsWith("node "));
    return { from, to, path, check, outcome, works };
  });
  const tried = results.filter(({ outcome }) => outcome !== "untried");
  if (tried.length > 0) return tried;
  throw new MissingEvidence(
    failed(`The probe image can send none of this traffic from ${from}`, NEEDS_TOOLS),
  );
}

/** The second try's results, if it is still `failing` after the wait. */
export function* failsTwice(
  [from, side, attempts]: [from: string, side: Side, attempts: readonly Attempt[]],
  waitMs: number,
  failing: (results: TrafficResult[]) => boolean,
): Inquiry<TrafficResult[] | undefined> {
  if (!failing(yield* send(from, side, attempts))) return undefined;
  const second = yield* send(from, side, attempts, readingAfter(waitMs));
  return failing(second) ? second : undefined;
}

/** The name of a path. That of IPv4 has no suffix. */
export const pathIn = (path: string, family: Family): string => (family === "IPv6" ? `${path}, IPv6` : path);

export const labelOf = ({ path, check }: Attempt): string => pathIn(path, familyOf(check.address));

/** In the shape of a finding's `paths`. */
export const asPaths = (results: readonly TrafficResult[]) =>
  results.map((result) => ({ from: result.from, to: result.to, path: labelOf(result), works: result.works }));

/** An error from a DNS server is an answer. */
export const isUnanswered = (result: TrafficResult | undefined): boolean =>
  result?.outcome === "silent" || result?.outcome === "refused";

export const isBetweenPods = ({ path }: TrafficResult): boolean => path.startsWith("pod ");

/** Whether each of these kinds of traffic was tried, and passed wherever it was. */
export function allWork(results: readonly TrafficResult[], ...paths: readonly Path[]): boolean {
  return paths.every((path) => {
    const tried = results.filter((result) => result.path === path);
    return tried.length > 0 && tried.every(({ works }) => works);
  });
}

/** Whether each of these kinds of traffic failed somewhere. */
export function allFail(results: readonly TrafficResult[], ...paths: readonly Path[]): boolean {
  return paths.every((path) => results.some((result) => result.path === path && !result.works));
}
