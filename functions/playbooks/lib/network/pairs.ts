import { healthy, type NoFault, skipped } from "../../../../shared/domain/finding.ts";
import { familyOf } from "../../../../shared/domain/ip.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { unsureOfPolicy } from "../control.ts";
import { cannotLook, NEEDS_TRAFFIC } from "../gaps.ts";
import { allFail, asPaths, isBetweenPods, SMALL_PATHS, type TrafficResult } from "../traffic.ts";
import type { Survey } from "./survey.ts";

/** Two nodes, and one family of pod traffic between them. Every check needs a reply, so a fault shows in both directions. */
export interface Pair {
  ends: [string, string];
  results: TrafficResult[];
}

export function pairsOf({ results }: Pick<Survey, "results">): Pair[] {
  const pairs = new Map<string, Pair>();
  for (const result of results.filter(isBetweenPods)) {
    const ends: Pair["ends"] = result.from < result.to ? [result.from, result.to] : [result.to, result.from];
    const key = [...ends, familyOf(result.check.address)].join();
    const pair = pairs.get(key) ?? { ends, results: [] };
    pair.results.push(result);
    pairs.set(key, pair);
  }
  return [...pairs.values()];
}

export const isBroken = ({ results }: Pair): boolean => results.some(({ works }) => !works);

/** Not even a small packet gets through, of any protocol that was tried. */
export const isDead = ({ results }: Pair): boolean =>
  allFail(results, ...SMALL_PATHS.filter((path) => results.some((result) => result.path === path)));

export const endsOf = (pairs: readonly Pick<Pair, "ends">[]): string[] =>
  [...new Set(pairs.flatMap(({ ends }) => ends))].sort();

export const directionsOf = ({ ends: [a, b] }: Pair) => [
  { from: a, to: b },
  { from: b, to: a },
];

export const describePairs = (pairs: readonly Pick<Pair, "ends">[]): string =>
  listOf([...new Set(pairs.map(({ ends }) => ends.join(" ↔ ")))]);

/** The nodes that all these pairs share, or else all their ends. */
export function blamed(pairs: readonly Pair[]): string[] {
  const shared = endsOf(pairs).filter((node) => pairs.every(({ ends }) => ends.includes(node)));
  return shared.length > 0 ? shared : endsOf(pairs);
}

/** The notes of a cause on these nodes: it accounts for the traffic that the survey lays at their door. */
export function scopeOf(survey: Survey, ...nodes: string[]) {
  const suspects = blamed(pairsOf(survey).filter(isBroken));
  const about = nodes.some((node) => suspects.includes(node))
    ? [...new Set([...nodes, ...suspects])].sort()
    : nodes;
  const results = survey.results.filter(
    (result) => isBetweenPods(result) && (nodes.includes(result.from) || nodes.includes(result.to)),
  );
  return { about, paths: asPaths(results) };
}

/** The verdict of a playbook whose symptom did not show between any two nodes. */
export function noSymptom(survey: Survey, summary: string): NoFault {
  if (survey.stopped.pods) return unsureOfPolicy(survey.stopped.pods);
  const about = endsOf(pairsOf(survey));
  if (about.length > 0) return healthy(summary, { about });
  const [lack] = survey.lacks.values();
  const untried = "Pod traffic between nodes was not tried";
  if (lack) return cannotLook(untried, lack.remedy);
  return survey.nodes.length > 0 ? skipped(untried) : cannotLook(untried, NEEDS_TRAFFIC);
}
