import { describe, expect, onTestFinished, test } from "vitest";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { isGone } from "../../functions/worker/triage/standing.ts";
import { clusterTarget, reachOf } from "../../shared/domain/target.ts";
import { allParts } from "./all-parts.ts";
import type { Fixture } from "./fixture.ts";
import { mix, type Piece } from "./network-scenes.ts";
import { workbench } from "./simulated-diagnosis.ts";

/** Every playbook, with the real probes and actions, over a simulated cluster. */
export async function benchWithAll(fixture: Partial<Fixture>) {
  const cluster = simulateCluster(fixture.cluster);
  fixture.arrange?.(cluster);
  const parts = await allParts(cluster);
  onTestFinished(parts.close);
  const target = fixture.scene?.targets?.[0];
  const playbooks = parts.playbooks.filter(({ examines = ["cluster"] }) =>
    examines.includes(target ? reachOf(target) : "cluster"),
  );
  return { cluster, ...workbench(cluster, { ...parts, playbooks }, fixture) };
}

export async function diagnoseWithAll(fixture: Partial<Fixture>) {
  const { cluster, diagnose } = await benchWithAll(fixture);
  const diagnosis = await diagnose();
  expect(cluster.kube.writes).toEqual([]);
  return { ...diagnosis, cluster };
}

const line = ({ playbook, verdict, summary }) => `${playbook} (${verdict}): ${summary}`;
const isAlarm = ({ verdict, explainedBy }) =>
  !explainedBy && !["healthy", "not-applicable"].includes(verdict);
export const alarmsIn = (findings) => findings.filter(isAlarm).map(line);

/** A patrol sees less than the diagnosis that found these faults, and must not take that for their end. */
export async function expectToOutlastPatrol(fixture: Partial<Fixture>, claims) {
  const target = clusterTarget("simulated");
  if (fixture.scene?.targets?.some((one) => reachOf(one) !== "cluster")) return;
  const patrol = { ...fixture.scene, targets: [target], thorough: false, signals: [], requested: [] };
  const { scene, findings, claims: rootCauses } = await diagnoseWithAll({ ...fixture, scene: patrol });
  // Each simulated cluster has UIDs of its own.
  const isFoundAgain = ({ finding }) => rootCauses.some((one) => one.finding.cause === finding.cause);
  const gone = claims.filter(
    (one) =>
      !isFoundAgain(one) &&
      isGone(
        { diagnosis: { scene, findings, rootCauses } },
        { findings: [one.finding], causeKey: one.key, target },
      ),
  );
  expect(gone.map(({ finding }) => line(finding))).toEqual([]);
}

/** The fixture's playbook names its cause, and no other playbook raises anything. */
export async function expectOnlyClaim(fixture: Fixture) {
  const { playbook, cause, alsoExpected, verdict = "fault" } = fixture;
  const { findings, claims } = await diagnoseWithAll(fixture);
  const own = findings.filter((one) => one.playbook === playbook);
  const others = findings.filter(
    (one) => !own.includes(one) && !(one.playbook === alsoExpected && one.verdict === "expected"),
  );
  expect(alarmsIn(others)).toEqual([]);
  expect(own.find(isAlarm), own.map(line).join("\n")).toMatchObject({ verdict, ...(cause && { cause }) });
  expect(claims.length > 0).toBe(verdict === "fault");
  await expectToOutlastPatrol(fixture, claims);
  const [first] = claims;
  if (first)
    expect(first.finding).toMatchObject({
      docs: expect.stringContaining(`#${playbook}`),
      permanentFix: expect.any(String),
    });
}

/** A plan's risk; `escalate` for a fault with no plan; or the most pressing of the playbook's other verdicts. */
export type Expected = "safe" | "approve" | "escalate" | "unsure" | "expected" | "healthy" | "not-applicable";

/** Whatever this playbook says, no other may offer a repair. */
export function expectVerdict({ findings, claims }, playbook: string, expected: Expected) {
  const finding = findings.find((one) => one.playbook === playbook);
  const own = claims.find((one) => one.finding === finding);
  const verdict = finding.verdict === "fault" ? (own?.plan?.risk ?? "escalate") : finding.verdict;
  expect(verdict, finding.summary).toBe(expected);
  if (expected === "escalate")
    expect(finding.instructions.join()).not.toMatch(/^$|could not make a plan|undefined/);
  expect(claims.filter((one) => one.plan && one !== own).map((one) => one.finding.summary)).toEqual([]);
}

interface FaultCases {
  /** What turns a healthy three-node cluster into one with the fault. */
  fault: Piece;
  /** What the playbook says of that. */
  expected: Expected;
  cause?: string;
  /** Each changes one thing about the fault. */
  lookAlikes: [string, Piece, Expected][];
  /** The cluster once it is repaired. Needed if there is a plan. */
  repaired?: Piece;
}

/** All the unit tests that a fault needs. */
export function testFault(
  playbook: string,
  { fault, expected, cause = playbook, lookAlikes, repaired }: FaultCases,
) {
  describe(playbook, () => {
    test("names its cause, and no other playbook claims it", () =>
      expectOnlyClaim({ ...fault, playbook, cause }));

    test.each([["the fault itself", {}, expected], ...lookAlikes])("%s", async (_, change, verdict) =>
      expectVerdict(await diagnoseWithAll(mix(fault, change)), playbook, verdict),
    );

    if (expected === "escalate") return;
    test("its proof fails while the fault lasts, and passes once it is repaired", async () => {
      const before = await benchWithAll(fault);
      const { finding } = await before.diagnose();
      expect(await before.prove(finding)).toMatchObject({ result: "failed" });
      const after = await benchWithAll({ cluster: fault.cluster, ...repaired });
      expect(await after.prove(finding)).toMatchObject({ result: "passed" });
    });
  });
}
