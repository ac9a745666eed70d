import { expect, test } from "vitest";
import { z } from "zod";
import { checkRunbooks } from "../../../functions/hosts/checks/runbooks.ts";
import { readYamlRunbook } from "../../../functions/hosts/runbooks/yaml.ts";
import { lastChange, MetadataWithFieldSets } from "../../../shared/domain/facts/metadata.ts";
import { fault, healthy, skipped } from "../../../shared/domain/finding.ts";
import { read } from "../../../shared/domain/inquiry.ts";
import { definePlaybook } from "../../../shared/domain/playbook.ts";
import { resolvePolicy } from "../../../shared/domain/policy.ts";
import { disproved } from "../../../shared/domain/proof.ts";
import { auto, rig } from "../../support/engine/rig.ts";
import { alertAbout, flip, mainSwitch, position } from "../../support/engine/switches.ts";

/** It answers the alert of its own name, and its proof takes a while. */
const runbook = (name, more = {}) =>
  definePlaybook({
    name,
    wants: (signal) => signal.name === name,
    *diagnose({ signals }) {
      if (!signals.some((signal) => signal.name === name)) return skipped("No alert is firing");
      if ((yield* read(position(name))) !== "on") return healthy("It is set");
      return fault("unset", {
        subject: { kind: "Switch", name },
        summary: "It is not set",
        detail: { size: "3" },
      });
    },
    plan: () => ({ risk: "safe", permanentFix: "", steps: [flip({ name, from: "on", to: "set" })] }),
    *verify() {
      yield* read(position(name));
      return disproved("Not yet", { retryInMs: 30_000 });
    },
    ...more,
  });

async function signalsByPlaybook({ incidents, store }) {
  const names = async ({ id }) => (await store.findSignals({ incidentId: id }, 10)).map(({ name }) => name);
  return Object.fromEntries(
    await Promise.all((await incidents()).map(async (one) => [one.findings[0].playbook, await names(one)])),
  );
}

test.each([
  ["together", [["a", "b", "Trouble"]]],
  ["while the first is repaired", [["a"], ["b"], ["Trouble"]]],
  ["after one that no runbook asks for", [["Trouble"], ["b", "a"]]],
])("alerts for two runbooks that arrive %s each stay with their own fault", async (_, batches) => {
  const self = await rig({
    ...auto({ "main-switch": { mode: "approve" } }),
    parts: { playbooks: [mainSwitch, runbook("a"), runbook("b")] },
  });
  for (const names of batches) {
    if (names.includes("Trouble")) self.world.set("main", "off");
    await self.engineApi.accept(names.map((name) => alertAbout(undefined, { name })));
    await self.settle();
  }
  expect(await signalsByPlaybook(self)).toEqual({ a: ["a"], b: ["b"], "main-switch": ["Trouble"] });
});

test("an alert whose runbook finds nothing joins the fault that there is", async () => {
  const self = await rig({ parts: { playbooks: [mainSwitch, runbook("a")] } });
  self.world.set("main", "off");
  self.world.set("a", "set");
  await self.alert(undefined, { name: "a" });
  expect(await signalsByPlaybook(self)).toEqual({ "main-switch": ["a"] });
});

test("a plan that holds the time says that no approval can hold, and how to avoid it", async () => {
  const plan = (_, { now }) => ({
    risk: "safe",
    permanentFix: "",
    steps: [flip({ name: "a", from: "on", to: `${now}` })],
  });
  const { alert, incidents } = await rig({ parts: { playbooks: [runbook("a", { plan }), runbook("b")] } });
  for (const name of ["a", "b"]) await alert(undefined, { name });
  expect((await incidents()).map((one) => one.plan.cautions)).toEqual([
    [expect.stringMatching(/No approval.*in place of context\.now/)],
    [],
  ]);
});

test("a detail that does not fit its schema is told to its author, and pages nobody", async () => {
  const playbooks = [mainSwitch, runbook("a", { detail: z.object({ size: z.number() }) })];
  const { alert, incidents } = await rig({ parts: { playbooks } });
  await alert(undefined, { name: "a" });
  const summary = expect.stringContaining(
    "a has a mistake: its fault does not fit its own schema at detail.size (expected number, received string)",
  );
  expect(await incidents()).toMatchObject([{ status: "no-action", outcome: "not-covered", summary }]);
});

test("the rights of runbooks are checked, and one that declares none is named", async () => {
  const conditions =
    "preconditions: [nodeLabel: {name: a, value: b}]\ncheck: [nodeLabel: {name: a, value: b}]";
  const yaml = (name, action) =>
    readYamlRunbook(
      `name: ${name}\ntitle: t\nalert: {name: A}\n${conditions}\nactions: [${action}]`,
      "a.yaml",
    );
  const rights = [
    { apiGroups: ["apps"], resources: ["deployments"], verbs: ["get", "patch"], namespace: "shop" },
  ];
  const runbooks = [
    yaml("drains", "drain: {}"),
    yaml("runs", "runJob: {namespace: ops, image: i, command: [c]}"),
    runbook("declares", { rights }),
    runbook("silent"),
  ];
  const allows = async ({ verb, resource }) =>
    !["create pods/eviction", "delete jobs", "patch deployments"].includes(`${verb} ${resource}`);
  async function checks(mode) {
    const found = [];
    for await (const check of checkRunbooks("prod", runbooks, resolvePolicy({ mode }), allows))
      found.push(check);
    return found;
  }
  expect(await checks("approve")).toMatchObject([
    { ok: false, name: "prod: rights of drains", remedy: 'Grant "create" on pods/eviction.' },
    {
      ok: true,
      detail: expect.stringContaining('cannot be stopped. Grant "delete" on jobs.batch in namespace ops'),
    },
    { ok: false, remedy: 'Grant "patch" on deployments.apps in namespace shop.' },
    { ok: true, name: "prod: rights of silent", detail: expect.stringContaining("not checked") },
  ]);
  expect((await checks("observe")).filter(({ ok }) => !ok)).toEqual([]);
});

test("the last change of a setting names the field's manager, and both writers where it has none", () => {
  const entry = (manager, key) => ({
    manager,
    time: "2026-01-01T00:00:00Z",
    fieldsV1: { "f:spec": { [`f:${key}`]: {} } },
  });
  const metadata = MetadataWithFieldSets.parse({
    name: "a",
    uid: "a",
    managedFields: [entry("ansible", "vxlan"), entry("calico", "log")],
  });
  expect(["vxlan", "log", "unset"].map((key) => lastChange(metadata, ["spec", key]).by)).toEqual([
    "ansible",
    "calico",
    "ansible or calico",
  ]);
});
