import { basename } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { simulateCluster } from "../../functions/demo/simulation/simulate.ts";
import { reachOf } from "../../shared/domain/target.ts";
import { allParts } from "../support/all-parts.ts";
import type { Fixture } from "../support/fixture.ts";
import { workbench } from "../support/simulated-diagnosis.ts";

const files = import.meta.glob<Fixture | Fixture[]>("../fixtures/*.ts", { eager: true, import: "default" });
const fixtures = Object.entries(files).flatMap(([file, exported]) =>
  [exported]
    .flat()
    .map(
      (fixture) => [[basename(file, ".ts"), fixture.variant].filter(Boolean).join(", "), fixture] as const,
    ),
);

async function diagnose(fixture: Partial<Fixture>) {
  const cluster = simulateCluster(fixture.cluster);
  fixture.arrange?.(cluster);
  const parts = await allParts(cluster);
  onTestFinished(parts.close);
  const target = fixture.scene?.targets?.[0];
  const playbooks = parts.playbooks.filter(({ examines = ["cluster"] }) =>
    examines.includes(target ? reachOf(target) : "cluster"),
  );
  const diagnosis = await workbench(cluster, { ...parts, playbooks }, fixture).diagnose();
  expect(cluster.kube.writes).toEqual([]);
  return { ...diagnosis, cluster };
}

const line = ({ playbook, verdict, summary }) => `${playbook} (${verdict}): ${summary}`;
const alarms = (findings) =>
  findings.filter(
    ({ verdict, explainedBy }) => !explainedBy && !["healthy", "not-applicable"].includes(verdict),
  );

test.each(fixtures)("exactly one playbook claims %s", async (_, fixture) => {
  const { playbook, cause, verdict = "fault" } = fixture;
  const { findings, claims } = await diagnose(fixture);

  const raised = alarms(findings).filter(
    (one) => one.playbook !== fixture.alsoExpected || one.verdict !== "expected",
  );
  expect(raised.filter((finding) => finding.playbook !== playbook).map(line)).toEqual([]);
  expect(
    raised[0],
    findings
      .filter((finding) => finding.playbook === playbook)
      .map(line)
      .join("\n"),
  ).toMatchObject({
    playbook,
    verdict,
    ...(cause && { cause }),
  });
  expect(claims.length > 0).toBe(verdict === "fault");
});

test.each([
  ["a VXLAN cluster", {}],
  ["a VXLAN cluster on a recent Calico", { calicoVersion: "v3.32.1" }],
  ["an IPIP cluster", { cni: "ipip" }],
  ["a single node", { nodes: 1 }],
] as const)("no playbook claims %s that is healthy", async (_, cluster) => {
  const { findings } = await diagnose({ cluster });
  expect(alarms(findings).map(line)).toEqual([]);
});

test.each(["vxlan", "ipip"] as const)("a patrol of a healthy %s cluster starts no pod", async (cni) => {
  const { findings, cluster } = await diagnose({ cluster: { cni }, scene: { thorough: false } });
  expect(alarms(findings).map(line)).toEqual([]);
  expect(cluster.commandLog).toEqual([]);
});

test("every playbook has a fault in this table", async () => {
  const { playbooks, close } = await allParts();
  onTestFinished(close);
  const covered = new Set(fixtures.map(([, { playbook }]) => playbook));
  expect(playbooks.map(({ name }) => name).filter((name) => !covered.has(name))).toEqual([]);
});
