import { healthy, type NoFault, skipped } from "../../../../shared/domain/finding.ts";
import { listOf } from "../../../../shared/domain/text.ts";
import { allFail, asPaths, isBetweenPods, SMALL_PATHS, type TrafficResult } from "../traffic.ts";
import type { Survey } from "./survey.ts";

/** Two nodes, and the pod traffic between them. Every check needs a reply, so a fault shows in both directions. */
export interface Pair {
  ends: [string, string];
  results: TrafficResult[];
}

export function pairsOf({ results }: Pick<Survey, "results">): Pair[] {
  const pairs = new Map<string, Pair>();
  for (const result of results.filter(isBetweenPods)) {
    const ends: Pair["ends"] = result.from < result.to ? [result.from, result.to] : [result.to, result.from];
    const pair = pairs.get(ends.join()) ?? { ends, results: [] };
    pair.results.push(result);
    pairs.set(ends.join(), pair);
  }
  return [...pairs.values()];
}

export const isBroken = ({ results }: Pair): boolean => results.some(({ works }) => !works);

/** Not even a small packet gets through, of any protocol that was tried. */
export const isDead = ({ results }: Pair): boolean =>
  allFail(results, ...SMALL_PATHS.filter((path) => results.some((result) => result.path === path)));

export const endsOf = (pairs: readonly Pair[]): string[] =>
  [...new Set(pairs.flatMap(({ ends }) => ends))].sort();

export const directionsOf = ({ ends: [a, b] }: Pair) => [
  { from: a, to: b },
  { from: b, to: a },
];

export const describePairs = (pairs: readonly Pair[]): string =>
  listOf(pairs.map(({ ends }) => ends.join(" ↔ ")));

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
  const about = endsOf(pairsOf(survey));
  return about.length > 0 ? healthy(summary, { about }) : skipped("Pod traffic between nodes was not tried");
}
