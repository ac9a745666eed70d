import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { fleetOf } from "../../../functions/demo/simulation/cluster.ts";
import { simulateCluster } from "../../../functions/demo/simulation/simulate.ts";
import { builtInModules } from "../../../functions/hosts/modules/built-in.ts";
import { openOneShot } from "../../../functions/hosts/one-shot.ts";
import { loadPlaybooks } from "../../../functions/hosts/playbooks.ts";
import { readYamlRunbook } from "../../../functions/hosts/runbooks/yaml.ts";
import { tryPlaybook, tryProof } from "../../../functions/worker/diagnosis/try-playbook.ts";
import { Config } from "../../../shared/config/schema.ts";
import { failed, present } from "../../../shared/domain/evidence.ts";
import { nodes } from "../../../shared/domain/facts/nodes.ts";
import { units } from "../../../shared/domain/facts/units.ts";
import { pods } from "../../../shared/domain/facts/workloads.ts";
import { exampleIn } from "../../support/doc-examples.ts";

const yaml = exampleIn("runbooks.md", "name: restart-stuck-ingress");
const typescript = exampleIn("runbooks.md", "export default definePlaybook");

const now = Date.UTC(2026, 0, 1, 12);
const ago = (minutes) => new Date(now - minutes * 60_000).toISOString();
const node = (name, ready = "True") => ({
  metadata: { name, uid: name },
  status: { conditions: [{ type: "Ready", status: ready }] },
});
const pod = (name, nodeName, ready, minutes = 10) => ({
  metadata: { name, namespace: "ingress", uid: name },
  spec: { nodeName },
  status: {
    conditions: [{ type: "Ready", status: ready ? "True" : "False", lastTransitionTime: ago(minutes) }],
  },
});
const stuck = [
  [nodes, present([node("n1"), node("n2")])],
  [pods, present([pod("a", "n1", true), pod("b", "n2", false), pod("c", "n2", true)])],
];
const alert = (more = {}) => ({
  now,
  signals: [{ source: "alertmanager", name: "IngressStuck", labels: {}, node: "n2", ...more }],
});

describe("a YAML runbook", () => {
  const runbook = readYamlRunbook(yaml, "runbook.yaml");

  test("diagnose --playbook does not take the place of its alert", async () => {
    const modules = [{ playbooks: [runbook] }, ...builtInModules];
    const oneShot = await openOneShot(Config.parse({}), { fleet: fleetOf(simulateCluster({})), modules });
    onTestFinished(oneShot.close);
    const { findings } = await oneShot.diagnose({ target: { kind: "cluster" }, playbook: runbook.name });
    expect(findings).toMatchObject([{ skipped: true }]);
  });

  test.each([
    ["its preconditions hold", [], alert(), "fault"],
    ["the alert names no node", [], alert({ node: undefined }), "fault"],
    ["a person asks for it", [], { now, requested: [runbook.name] }, "fault"],
    ["the alert names a node whose pod is ready", [], alert({ node: "n1" }), "healthy"],
    ["the pod has only just failed", [[pods, present([pod("b", "n2", false, 1)])]], alert(), "healthy"],
    ["the node itself is down", [[nodes, present([node("n2", "Unknown")])]], alert(), "healthy"],
    ["its selector matches no pod anywhere", [[pods, present([])]], alert(), "unsure"],
    ["the same, and the alert names no node", [[pods, present([])]], alert({ node: undefined }), "unsure"],
    ["the node has no pod of the kind", [[pods, present([pod("a", "n1", false)])]], alert(), "healthy"],
    ["another alert fires", [], alert({ name: "Other" }), "not-applicable"],
    ["the pods cannot be read", [[pods, failed("403", "Grant list.")]], alert(), "unsure"],
  ])("%s", (_, change, scene, verdict) => {
    const { finding, plan } = tryPlaybook(runbook, [...stuck, ...change], scene);
    expect(finding.verdict).toBe(verdict);
    const restartsOnlyTheStuckPod = ["Restart Pod ingress/b on n2 by deleting it"];
    expect(plan?.steps.map(({ summary }) => summary)).toEqual(
      verdict === "fault" ? restartsOnlyTheStuckPod : undefined,
    );
  });

  test("an alert's labels never reach the plan", () => {
    const labels = { pod: "c", namespace: "kube-system", selector: "$(reboot)" };
    expect(tryPlaybook(runbook, stuck, alert({ labels })).plan).toEqual(
      tryPlaybook(runbook, stuck, alert()).plan,
    );
  });

  test("its check needs a pod, and all of them ready", () => {
    const { finding } = tryPlaybook(runbook, stuck, alert());
    const resultWith = (...found) =>
      tryProof(runbook, finding, [...stuck, [pods, present(found)]], { now }).result;
    expect(resultWith()).toBe("failed");
    expect(resultWith(pod("c", "n2", true), pod("d", "n2", false))).toBe("failed");
    expect(resultWith(pod("c", "n2", true), pod("d", "n2", true))).toBe("passed");
  });

  const chronyd = "unit: {name: chronyd, active: false}";
  test.each([
    [chronyd, {}, "n2", "fault", "on n2"],
    [chronyd, { activeState: "active" }, "n2", "healthy", "is active"],
    [chronyd, { loadState: "not-found" }, "n2", "unsure", "n2 has no unit chronyd"],
    [chronyd, { loadState: "masked" }, "n2", "unsure", "is masked"],
    [chronyd, { activeState: "activating" }, "n2", "unsure", "is activating"],
    [chronyd, {}, undefined, "unsure", "no node of this cluster was named"],
    ["node: {condition: Redy, status: false}", {}, "n2", "unsure", "n2 reports no condition Redy"],
  ])("%s, with %j on %s, is %s", (condition, state, node, verdict, summary) => {
    const text = yaml.replace(
      /preconditions:.*check:/s,
      `preconditions: [${condition}]\nactions: [restartUnit: {name: chronyd}]\ncheck:`,
    );
    const rest = { subState: "", result: "", restarts: 0, fileState: "", invocation: "" };
    const unit = { name: "chronyd", loadState: "loaded", activeState: "inactive", ...rest, ...state };
    const evidence = [...stuck, [units, present([unit])]];
    const { finding, plan } = tryPlaybook(readYamlRunbook(text, "a.yaml"), evidence, alert({ node }));
    expect(finding).toMatchObject({ verdict, summary: expect.stringContaining(summary) });
    expect(plan?.steps[0].summary).toBe(verdict === "fault" ? "Restart chronyd on n2" : undefined);
  });
});

describe("loading", () => {
  const folder = mkdtempSync(join(tmpdir(), "kubemend-runbooks-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  function load(name, text) {
    writeFileSync(join(folder, name), text);
    return loadPlaybooks({ runbooks: [join(folder, name)] });
  }
  const lineOf = (text, word) => text.split("\n").findIndex((line) => line.includes(word)) + 1;

  test.each([
    ["ok.yaml", `\ufeff${yaml.replaceAll("\n", "\r\n")}`, "restart-stuck-ingress"],
    ["ok.ts", typescript, "wrong-log-level"],
  ])("%s joins the built-in playbooks", async (name, text, playbook) => {
    expect((await load(name, text)).map((one) => one.name)).toEqual(
      expect.arrayContaining(["calico-vxlan", playbook]),
    );
  });

  test.each([
    ["a.yaml", yaml.replace("restartPod", "restartPods"), "restartPods", 'Did you mean "restartPod"'],
    [
      "b.yaml",
      yaml.replace(/preconditions:.*actions/s, "preconditions: []\nactions"),
      "preconditions",
      "an alert alone authorises nothing",
    ],
    [
      "c.yaml",
      yaml.replace("restartPod: { namespace: ingress", 'restartPod: { namespace: "{{ $labels.ns }}"'),
      "$labels",
      "never filled in",
    ],
    ["d.yaml", yaml.replace("within: 2m", "within: 120"), "within", "duration"],
    ["e.yaml", yaml.replace("name: restart-stuck-ingress", "name: calico-vxlan"), "calico-vxlan", "already"],
    ["f.yaml", yaml.replace(/- restartPod.*/, "- uncordon: {}"), "uncordon", "needs a cordon or a drain"],
    ["g.ts", typescript.replace("const path = [", "const path = [;"), "const path", "Unexpected token"],
    [
      "h.ts",
      typescript.replace("objectField({ object, path })", "objectFeld({ object })"),
      "objectFeld",
      "objectFeld is not defined",
    ],
    ["i.ts", typescript.replace("*diagnose()", "async *diagnose()"), "diagnose()", "must be a generator"],
    ["j.ts", typescript.replace("*verify(", "*verfy("), "verfy", 'no key "verfy"'],
    ["k.ts", typescript.replace("export default", "export const mine ="), "const mine", "no default export"],
    ["l.ts", `${typescript}import "not-installed";\n`, "not-installed", "Cannot find module"],
    ["n.ts", `${typescript}z.object({ a: z.number() }).parse({});\n`, "z.object({ a:", "a: Invalid input"],
    ["m.ts", typescript.replace('.default("info")', ""), "settings:", "needs a default"],
  ])("%s is refused with its file and line", async (name, text, word, message) => {
    const error = await load(name, text).catch((thrown) => thrown);
    expect(error.message).toContain(`${name}, line ${lineOf(text, word)}: `);
    expect(error.message).toContain(message);
  });
});
