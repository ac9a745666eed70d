import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";

const root = join(import.meta.dirname, "../..");
const folder = join(root, "infra/prometheus");
const files = readdirSync(folder).filter((file) => file.endsWith(".yaml"));
const topics = [...new Set(files.map((file) => file.split(".")[0]))];

const load = (file: string) => parse(readFileSync(join(folder, file), "utf8"));

function expectPromtoolToPass(...args: string[]) {
  const { status, stdout, stderr, error } = spawnSync("promtool", args, { cwd: folder, encoding: "utf8" });
  expect(status, error?.message ?? stdout + stderr).toBe(0);
}

describe.each(topics)("the Prometheus rules for %s", (topic) => {
  const [rulesFile, testFile] = [`${topic}.rules.yaml`, `${topic}.test.yaml`];
  const alerts = () => load(rulesFile).groups.flatMap(({ rules }) => rules.filter((rule) => rule.alert));

  test("pass promtool's checks and their own tests", () => {
    expectPromtoolToPass("check", "rules", rulesFile);
    expectPromtoolToPass("test", "rules", testFile);
  });

  test("each fire in one of those tests", () => {
    const fired = load(testFile)
      .tests.flatMap((each) => each.alert_rule_test ?? [])
      .filter((each) => each.exp_alerts?.length > 0)
      .map((each) => each.alertname);
    expect(alerts().filter(({ alert }) => !fired.includes(alert))).toEqual([]);
  });

  test("each link to a page that exists", () => {
    for (const { alert, annotations } of alerts()) {
      const page = annotations?.runbook_url?.match(/docs\/[\w/-]+\.md/)?.[0];
      expect(page && existsSync(join(root, page)), `the runbook_url of ${alert}`).toBe(true);
    }
  });
});
