import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { firing, startServer } from "../support/front-door.ts";

const read = (path) => readFileSync(join(import.meta.dirname, "../..", path), "utf8");
const { panels } = JSON.parse(read("infra/grafana/kubemend.json"));
const ofPanels = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
const ofRules = parse(read("infra/prometheus/kubemend.rules.yaml")).groups.flatMap(({ rules }) =>
  rules.map(({ expr }) => expr),
);

const namesIn = (text) => text.match(/\bkubemend_\w+/g) ?? [];

function labelsIn(query) {
  const grouped = [...query.matchAll(/\bby \(([^)]*)\)/g)].flatMap(([, list]) => list.split(", "));
  return [...grouped, ...[...query.matchAll(/(\w+)=~?"/g)].map(([, label]) => label)];
}

test("every metric and label that the dashboard, the rules and the docs name is exported", async () => {
  const server = await startServer({ policy: { mode: "auto" } });
  onTestFinished(server.stop);
  server.clusters[0].setVxlanEnabled(false);
  await server.send([firing({ alertname: "PodsCannotTalk", node: "n1" })]);
  await server.until((await server.placed())[0].incidentId, "repaired");

  const { text } = await server.call("GET", "/metrics", { as: null });
  const exported = new Map();
  for (const [, name, type] of text.matchAll(/^# TYPE (\w+) (\w+)/gm)) {
    const { labelNames } = server.runtime.metrics.getSingleMetric(name);
    exported.set(name, labelNames);
    if (type !== "histogram") continue;
    exported
      .set(`${name}_bucket`, [...labelNames, "le"])
      .set(`${name}_sum`, labelNames)
      .set(`${name}_count`, labelNames);
  }

  for (const query of [...ofPanels, ...ofRules]) {
    expect(namesIn(query), query).not.toEqual([]);
    for (const name of namesIn(query)) expect([...exported.keys()], query).toContain(name);
    const known = namesIn(query).flatMap((name) => exported.get(name));
    expect(
      labelsIn(query).filter((label) => !known.includes(label)),
      query,
    ).toEqual([]);
  }
  expect(namesIn(read("docs/monitoring.md")).filter((name) => !exported.has(name))).toEqual([]);
});

test("the dashboard's queries are valid PromQL", () => {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-dashboard-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const rules = ofPanels.map((query, index) => ({
    record: `panel${index}`,
    expr: query.replace(/\$__\w+/g, "5m"),
  }));
  writeFileSync(join(folder, "rules.yaml"), JSON.stringify({ groups: [{ name: "panels", rules }] }));
  const { status, stdout, stderr } = spawnSync("promtool", ["check", "rules", "rules.yaml"], {
    cwd: folder,
    encoding: "utf8",
  });
  expect(status, stdout + stderr).toBe(0);
});
