import { describe, expect, test } from "vitest";
import {
  createObject,
  deleteObject,
  restartPod,
  setField,
  withdrawObject,
} from "../../../shared/domain/steps/objects.ts";
import { benchFor } from "./bench.ts";

const WIDGET = { apiVersion: "example.com/v1", kind: "Widget", plural: "widgets", name: "w" };
const POD = { apiVersion: "v1", kind: "Pod", plural: "pods", namespace: "default", name: "p" };

function withWidget(spec) {
  const bench = benchFor(undefined, { nodes: 1, cni: "none" });
  const { uid } = bench.objects.put({ ...WIDGET, metadata: { name: "w" }, spec }).metadata;
  const edit = (patch) => bench.objects.edit("widgets", "w", patch);
  return { ...bench, object: { ...WIDGET, uid }, edit, spec: () => bench.objects.find("widgets", "w")?.spec };
}

describe("setField", () => {
  const variable = ["env", { name: "A" }, "value"];
  const a = (value) => ({ name: "A", value });

  test.each([
    ["changes a value", { on: false }, ["on"], false, true, { on: true }],
    ["adds a field", {}, ["on"], null, false, { on: false }],
    ["removes a field", { on: 0 }, ["on"], 0, null, {}],
    ["replaces a map whole", { map: { a: 1 } }, ["map"], { a: 1 }, { b: 2 }, { map: { b: 2 } }],
    ["adds the maps above a field", {}, ["labels", "a/b~c"], null, "x", { labels: { "a/b~c": "x" } }],
    ["keeps an empty map that was there", { labels: {} }, ["labels", "a"], null, "x", { labels: { a: "x" } }],
    ["adds a list", {}, variable, null, "1", { env: [a("1")] }],
    ["adds an element", { env: [{ name: "B" }] }, variable, null, "1", { env: [{ name: "B" }, a("1")] }],
    ["fills in an element", { env: [{ name: "A" }] }, variable, null, "1", { env: [a("1")] }],
    [
      "changes the later of two elements",
      { env: [a("1"), a("2")] },
      variable,
      "2",
      "3",
      { env: [a("1"), a("3")] },
    ],
  ])("%s, and undoes that exactly", async (_, before, path, from, to, after) => {
    const bench = withWidget(before);
    const steps = [setField({ object: bench.object, path: ["spec", ...path], from, to })];
    await bench.apply(steps);
    expect(bench.spec()).toEqual(after);
    await bench.undo(steps);
    expect(bench.spec()).toEqual(before);
  });

  test("its undo keeps what others have added beside it", async () => {
    const bench = withWidget({});
    const steps = [setField({ object: bench.object, path: ["spec", ...variable], from: null, to: "1" })];
    await bench.apply(steps);
    bench.edit({ spec: { env: [{ name: "B" }, a("1")] } });
    await bench.undo(steps);
    expect(bench.spec()).toEqual({ env: [{ name: "B" }] });
  });

  test.each([
    ["the value", { spec: { size: 3 } }, "Someone else has changed spec.size"],
    ["the object", { metadata: { uid: "another" } }, "deleted and made anew"],
  ])("refuses to apply or undo once %s is another", async (_, patch, reason) => {
    const bench = withWidget({ size: 1 });
    const steps = [setField({ object: bench.object, path: ["spec", "size"], from: 1, to: 2 })];
    await bench.apply(steps);
    bench.edit(patch);
    await expect(bench.undo(steps)).rejects.toThrow(reason);
    await expect(bench.apply(steps)).rejects.toThrow(reason);
  });

  test("loses against a write that comes between its look and its own", async () => {
    const bench = withWidget({ size: 1 });
    bench.cluster.kube.before.push(({ verb }) => verb === "patch" && bench.edit({ spec: { size: 3 } }));
    const step = setField({ object: bench.object, path: ["spec", "size"], from: 1, to: 2 });
    await expect(bench.apply([step])).rejects.toMatchObject({ kind: "conflict" });
    expect(bench.spec()).toEqual({ size: 3 });
  });
});

describe("creating and deleting", () => {
  const made = { object: WIDGET, body: { spec: { size: 2 } } };

  test("someone else's object is neither overwritten nor withdrawn", async () => {
    const bench = withWidget({ size: 1 });
    await expect(bench.apply([createObject(made)])).rejects.toThrow("did not create it");
    await expect(bench.apply([withdrawObject(made)])).rejects.toThrow("did not create");
    expect(bench.spec()).toEqual({ size: 1 });
  });

  test("an object that was edited since its creation stays", async () => {
    const bench = withWidget({});
    const steps = [deleteObject({ object: bench.object }), createObject(made)];
    await bench.apply(steps);
    bench.edit({ spec: { size: 3 } });
    await expect(bench.undo(steps.slice(1))).rejects.toThrow("has edited");
    await expect(bench.apply([withdrawObject(made)])).rejects.toThrow("has edited");
  });

  test("a successor under the same name is not deleted", async () => {
    const bench = withWidget({});
    await expect(bench.apply([deleteObject({ object: { ...WIDGET, uid: "gone" } })])).rejects.toThrow(
      "applied",
    );
    expect(bench.cluster.kube.writes).toEqual([]);
  });

  test.each([
    ["ReplicaSet", undefined],
    ["Node", "static pod"],
    [undefined, "nothing would replace it"],
  ])("restarting a pod whose controller is %s", async (kind, refusal) => {
    const bench = withWidget({});
    const ownerReferences = kind ? [{ apiVersion: "v1", kind, name: "o", uid: "o", controller: true }] : [];
    const { uid } = bench.objects.put({
      ...POD,
      metadata: { namespace: "default", name: "p", ownerReferences },
    }).metadata;
    const restart = bench.apply([restartPod({ pod: { ...POD, uid }, node: "n1" })]);
    await (refusal ? expect(restart).rejects.toThrow(refusal) : restart);
    expect(bench.cluster.kube.writes).toEqual(refusal ? [] : ["delete pods/p"]);
  });
});
