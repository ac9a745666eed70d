import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { disproved, type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import { asPaths, type TrafficResult } from "../traffic.ts";
import { describePairs, isBroken, type Pair, pairsOf } from "./pairs.ts";
import { type Survey, surveyOf } from "./survey.ts";

export function cannotMeasure({ lacks }: Survey): Proof {
  const [lack] = lacks.values();
  return unproved(
    lack ? `${sentence(lack.reason)} ${lack.remedy}` : "Too few nodes are Ready to send traffic",
  );
}

/** Passes when every one of these results works. */
export function judgeTraffic(results: readonly TrafficResult[], success: string): Proof {
  const failing = results
    .filter(({ works }) => !works)
    .map(({ from, to, path }) => `${path} from ${from} to ${to}`);
  const paths = asPaths(results);
  return failing.length > 0
    ? disproved(`Still failing: ${listOf(failing, 3)}`, { paths })
    : proved(success, { paths });
}

function describeSuccess(pairs: Pair[]): string {
  const protocols = new Set(
    pairs.flatMap(({ results }) => results.map(({ check }) => check.kind.toUpperCase())),
  );
  return `Small and full-size ${listOf([...protocols])} packets pass both ways between pods: ${describePairs(pairs)}`;
}

/** Every kind of pod traffic between each of these pairs. */
export function* pairsConnect(pairs: readonly Pair["ends"][], bulkBytes?: number): Inquiry<Proof> {
  const survey = yield* surveyOf(pairs.flat(), { services: false, bulkBytes });
  const tried = pairsOf(survey).filter(({ ends }) =>
    pairs.some((pair) => pair.every((end) => ends.includes(end))),
  );
  if (tried.length < pairs.length) return cannotMeasure(survey);
  const success = describeSuccess(tried);
  return judgeTraffic(
    tried.flatMap(({ results }) => results),
    success,
  );
}

/** Pod traffic between a node and at least one peer. Another peer may have a fault of its own. */
export function* nodeConnects(node: string, peers: readonly string[]): Inquiry<Proof> {
  const survey = yield* surveyOf([node, ...peers], { services: false });
  const own = pairsOf(survey).filter(({ ends }) => ends.includes(node));
  if (own.length === 0) return cannotMeasure(survey);
  const working = own.filter((pair) => !isBroken(pair));
  const results = own.flatMap((pair) => pair.results);
  if (working.length === 0) return judgeTraffic(results, "");
  const summary = describeSuccess(working);
  return proved(summary, { paths: asPaths(results) });
}
