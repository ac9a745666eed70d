import type { Fault, Verdict } from "../../../../shared/domain/finding.ts";
import { all, given, type Inquiry } from "../../../../shared/domain/inquiry.ts";
import { canonicalJson } from "../../../../shared/domain/json.ts";
import type { DiagnosisInput } from "../../../../shared/domain/playbook.ts";
import { type Failing, probeSetupOf, traceAll } from "../../lib/explain/flows.ts";
import { describeDrop, unnamed } from "../../lib/explain/verdicts.ts";
import type { Detail } from "./judge.ts";

function* withTrace(
  found: Fault<Detail>,
  input: DiagnosisInput,
  explained: string[],
): Inquiry<Fault<Detail>> {
  const { detail, evidence = [] } = found;
  const flows = (detail.lost ?? [])
    .filter(({ from }) => !explained.includes(from))
    .map((flow): Failing => ({ ...flow, path: "outside target", suspect: flow.from }));
  const setup = flows.length > 0 ? yield* probeSetupOf(input) : undefined;
  if (!setup) return found;
  const traces = yield* traceAll(flows, setup);
  // The node's own packets get through, so a loss beyond it says only that the pod's were not answered.
  const named = traces.filter(({ trace }) => trace.drop?.node);
  const drops = named.flatMap(({ trace }) => trace.drop ?? []);
  const [first] = drops;
  if (!first) {
    const left = unnamed(traces);
    return {
      ...found,
      ...left.notes,
      evidence: [...evidence, ...left.evidence],
      detail: { ...detail, instructions: [...left.advice, ...detail.instructions] },
    };
  }
  const behind = named.flatMap(({ trace }) => trace.behind);
  const cures = new Map([...drops, ...behind].map(({ cure }) => [canonicalJson(cure), cure]));
  const seen = [...drops.map(describeDrop), ...behind.map((drop) => `Behind it: ${describeDrop(drop)}`)];
  const untraced = named.length < flows.length ? detail.instructions : [];
  return {
    ...found,
    summary: `${found.summary}. ${first.summary.replace(/\.$/, "")}`,
    evidence: [...new Set([...seen, ...evidence])],
    trace: named[0]?.trace,
    detail: { ...detail, instructions: [...[...cures.values()].flat(), ...untraced] },
  };
}

/** Traces what a node reaches and its pod does not, so that the finding names the rule. */
export const lookCloser = (
  open: Verdict<Detail>[],
  input: DiagnosisInput,
  explained: string[],
): Inquiry<Verdict<Detail>[]> =>
  all(open.map((one) => (one.verdict === "fault" ? withTrace(one, input, explained) : given(one))));
