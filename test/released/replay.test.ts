import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadPlaybooks } from "../../functions/hosts/playbooks.ts";
import { all, tryPlaybook } from "../../functions/index.ts";
import { replay } from "../../functions/worker/diagnosis/replay.ts";
import { CaseFile } from "../../shared/domain/incident.ts";
import { kubemend, recorded, temporaryFolder } from "./support.ts";

const playbooks = await loadPlaybooks({ runbooks: [] });

/** The keys of a `detail` that hold wording for people, which may change. */
const PROSE = ["summary", "advice", "hints", "fix", "where", "command", "commands"];

function withoutProse({ playbook, verdict, cause, subject, detail }) {
  const text = JSON.stringify({ playbook, verdict, cause, subject, detail });
  return JSON.parse(text, (key, value) => (PROSE.includes(key) ? undefined : value));
}

describe.each(Object.entries(recorded("faults.json.br")))("%s", (_, { caseFile, findings, planHash }) => {
  test("replays to the same findings and plan", () => {
    const report = replay(CaseFile.parse(caseFile), playbooks);
    for (const finding of findings) {
      const same = report.findings.find(({ playbook }) => playbook === finding.playbook);
      expect(same, same?.summary).toMatchObject(withoutProse(finding));
      expect(same.explainedBy).toBeUndefined();
    }
    expect(report.plan?.hash ?? null).toBe(planHash);
  });

  // An open incident keeps its finding across an upgrade, and its proof and its review start from that.
  test("its stored finding still gives the same plan", () => {
    const [stored] = findings;
    const playbook = playbooks.find(({ name }) => name === stored.playbook);
    if (stored.verdict === "fault") playbook.detail.parse(stored.detail);
    function* diagnose() {
      yield* all([]);
      return stored;
    }
    const setting = { ...caseFile.scene, settings: caseFile.settings[playbook.name] };
    const { finding, plan } = tryPlaybook({ ...playbook, diagnose }, [], setting);
    expect(finding.verdict).toBe(stored.verdict);
    expect(plan?.hash ?? null).toBe(planHash);
  });
});

test.each(["repaired", "mitigated"])("the executable replays the export of a %s incident", async (status) => {
  const bundle = recorded("exports.json.br")[status];
  const folder = temporaryFolder();
  writeFileSync(join(folder, "incident.json"), JSON.stringify(bundle));

  const { code, stdout, stderr } = await kubemend(folder, "replay incident.json --json");
  expect(code, stderr).toBe(1);
  const { target, findings, plan } = JSON.parse(stdout);
  expect(target).toMatchObject(bundle.incident.target);
  expect(findings[0]).toMatchObject(withoutProse(bundle.incident.findings[0]));
  expect(plan.hash).toBe(bundle.incident.plan.hash);
});
