import type { Inquiry } from "../../../../shared/domain/inquiry.ts";
import { Family, familyOf } from "../../../../shared/domain/ip.ts";
import { disproved, type Proof, proved, unproved } from "../../../../shared/domain/proof.ts";
import { listOf, sentence } from "../../../../shared/domain/text.ts";
import { asPaths, labelOf, type TrafficResult } from "../traffic.ts";
import { describePairs, isBroken, type Pair, pairsOf } from "./pairs.ts";
import { type Survey, surveyOf } from "./survey.ts";

export function cannotMeasure({ lacks, stopped }: Survey): Proof {
  const lack = stopped.pods ?? stopped.dns ?? [...lacks.values()][0];
  return unproved(
    lack ? `${sentence(lack.reason)} ${lack.remedy}` : "Too few nodes are Ready to send traffic",
  );
}

/** Passes when every one of these results works. */
export function judgeTraffic(results: readonly TrafficResult[], success: string): Proof {
  const failing = results
    .filter(({ works }) => !works)
    .map((result) => `${labelOf(result)} from ${result.from} to ${result.to}`);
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

/**
 * Judges each family by itself. Where the repair does not say which one it was for, a difference between them
 * may be another fault, and so proves nothing either way.
 */
function judgeEachFamily(survey: Survey, judge: (pairs: Pair[]) => Proof | undefined): Proof {
  if (survey.stopped.pods) return cannotMeasure(survey);
  const proofs = Family.options.flatMap((family) => {
    const results = survey.everyResult.filter(({ check }) => familyOf(check.address) === family);
    return results.length > 0 ? (judge(pairsOf({ results })) ?? cannotMeasure(survey)) : [];
  });
  const [first = cannotMeasure(survey), second = first] = proofs;
  const paths = proofs.flatMap((proof) => proof.paths ?? []);
  if (first.result === second.result) return { ...first, ...(paths.length > 0 && { paths }) };
  const doubt = first.result === "passed" ? second : first;
  return unproved(`IPv4 and IPv6 differ. ${doubt.summary}`, { paths });
}

/** Every kind of pod traffic between each of these pairs. */
export function* pairsConnect(
  pairs: readonly Pair["ends"][],
  bulkBytes?: number,
  family?: Family,
): Inquiry<Proof> {
  const survey = yield* surveyOf(pairs.flat(), { services: false, bulkBytes, family });
  return judgeEachFamily(survey, (found) => {
    const tried = found.filter(({ ends }) => pairs.some((pair) => pair.every((end) => ends.includes(end))));
    if (tried.length < pairs.length) return undefined;
    return judgeTraffic(
      tried.flatMap(({ results }) => results),
      describeSuccess(tried),
    );
  });
}

/** Pod traffic between a node and at least one peer. Another peer may have a fault of its own. */
export function* nodeConnects(node: string, peers: readonly string[], family?: Family): Inquiry<Proof> {
  return judgeEachFamily(yield* surveyOf([node, ...peers], { services: false, family }), (found) => {
    const own = found.filter(({ ends }) => ends.includes(node));
    if (own.length === 0) return undefined;
    const working = own.filter((pair) => !isBroken(pair));
    const results = own.flatMap((pair) => pair.results);
    return working.length > 0
      ? proved(describeSuccess(working), { paths: asPaths(results) })
      : judgeTraffic(results, "");
  });
}
