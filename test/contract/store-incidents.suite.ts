import { expect, test } from "vitest";
import { z } from "zod";
import { incidentJob } from "../../shared/domain/job.ts";
import { placementOf, sampleEntry, sampleIncident, sampleSignal } from "../support/store-samples.ts";

const notes = { name: "notes", schema: z.number() };
const save = (store, ...incidents) =>
  store.transact(async (tx) => {
    for (const incident of incidents) await tx.saveIncident(incident);
  });

export function incidentsContract(fresh) {
  test("an incident, its case file and its journal outlive the store that wrote them", async () => {
    const { store, again } = await fresh();
    const odd = "nul\0 lone\udc00 \x010000";
    const incident = sampleIncident("i1", { summary: odd, causeKey: odd });
    const scene = {
      cluster: "prod",
      targets: [],
      nodes: [],
      now: 1,
      thorough: true,
      signals: [],
      requested: [],
    };
    const file = { scene, settings: { odd }, facts: [] };
    await store.transact(async (tx) => {
      await tx.saveIncident(incident);
      await tx.saveCaseFile("i1", { ...file, settings: {} });
      await tx.saveCaseFile("i1", file);
      await tx.appendJournal("i1", [
        sampleEntry(odd, { actor: odd, data: { [odd]: odd } }),
        sampleEntry("next"),
      ]);
    });
    await store.close();

    const reopened = await again();
    expect(await reopened.incident("i1")).toEqual(incident);
    expect(await reopened.incident(odd)).toBeUndefined();
    expect(await reopened.caseFile("i1")).toEqual(file);
    const [first, second] = await reopened.journal("i1");
    expect(first).toMatchObject({ seq: 1, actor: odd, type: odd, summary: odd, data: { [odd]: odd } });
    expect(second).toMatchObject({ seq: 2, data: null, previousHash: first.hash });
    expect(await reopened.audit.verify()).toMatchObject({ ok: true, entries: 2, incidents: 1 });
  });

  test("a cause has one open incident at a time", async () => {
    const { store } = await fresh();
    const [first, second] = ["i1", "i2"].map((id) => sampleIncident(id, { causeKey: "vxlan" }));
    await save(store, first, first);
    await expect(save(store, second)).rejects.toMatchObject({ kind: "conflict" });
    await save(store, { ...first, status: "repaired" }, second);
    expect((await store.listIncidents({}, { limit: 1 })).total).toBe(2);
  });

  test("incidents are found by what waits, by node, text and date, and by the end of an id", async () => {
    const { store } = await fresh();
    const lead = { playbook: "p", verdict: "fault", cause: "c", summary: "MTU is 100% wrong", about: ["n7"] };
    const ruledOut = { playbook: "vxlan", verdict: "healthy", summary: "Fine", about: ["n8"] };
    const escalated = { status: "escalated", standing: true };
    const changes = {
      "a-approval": { status: "awaiting-approval", findings: [lead, ruledOut] },
      "b-released": { ...escalated, summary: "nul\0 lone\udc00 \\u0000" },
      "c-doubt": { ...escalated, standing: false, waiting: true },
      "d-closed": { ...escalated, waiting: false },
      "e-gone": { ...escalated, standing: false },
    };
    await save(store, ...Object.entries(changes).map(([id, change], at) => sampleIncident(id, change, at)));
    await store.accept([sampleSignal("n9")]);
    const [signal] = await store.waitingSignals("prod", 1);
    const target = { cluster: "prod", kind: "node", name: "n9" };
    await store.transact((tx) => tx.placeSignals([placementOf(signal, { target, incidentId: "e-gone" })]));

    const found = async (filter, cursor) =>
      (await store.listIncidents(filter, { limit: 9, cursor })).items.map(({ id }) => id[0]).join("");
    const first = await store.listIncidents({ waiting: true }, { limit: 1 });
    expect([first.total, first.items[0].id, await found({ waiting: true }, first.next)]).toEqual([
      3,
      "a-approval",
      "bc",
    ]);
    expect([...(await store.countWaiting({}))]).toEqual([["prod", { approvals: 1, escalations: 2 }]]);
    expect((await store.countWaiting({ clusters: ["other"] })).size).toBe(0);
    for (const [filter, ids] of [
      [{ node: "N7" }, "a"],
      [{ node: "n8" }, ""],
      [{ node: "n9" }, "e"],
      [{ node: "n" }, ""],
      [{ text: "mtu is 100%" }, "a"],
      [{ text: "mtu%wrong" }, ""],
      [{ text: "vxlan" }, ""],
      [{ text: "LONE" }, "b"],
      [{ createdSince: 1, createdBefore: 3 }, "cb"],
      [{ idEndsWith: "-doubt" }, "c"],
    ])
      expect(await found(filter), JSON.stringify(filter)).toBe(ids);

    const signals = async (filter) => (await store.listSignals(filter, { limit: 9 })).total;
    const names = [
      { named: "kubenodenotready" },
      { named: "kubenode" },
      { nameHolds: "NODENOT" },
      { nameHolds: "_" },
    ];
    expect(await Promise.all(names.map(signals))).toEqual([1, 0, 1, 0]);
  });

  test("a transaction that throws leaves nothing behind", async () => {
    const { store } = await fresh();
    const attempt = store.transact(async (tx) => {
      await tx.saveIncident(sampleIncident("i1"));
      await tx.appendJournal("i1", [sampleEntry("opened")]);
      await tx.records.put(notes, "a", 1);
      await tx.wake(incidentJob("i1"));
      throw new Error("changed my mind");
    });
    await expect(attempt).rejects.toThrow("changed my mind");
    expect(await store.listIncidents({}, { limit: 1 })).toEqual({ items: [], total: 0, next: null });
    expect(await store.records.list(notes)).toEqual([]);
    expect(await store.jobs.due(Infinity, 1)).toEqual([]);
    expect((await store.audit.head()).position).toBe(0);
  });

  test("a transaction takes no write once it has ended, and loses one that was under way when it failed", async () => {
    const { store } = await fresh();
    const kept = await store.transact(async (tx) => tx);
    await expect(kept.wake(incidentJob("late"), 0)).rejects.toThrow("has ended");
    const failing = (tx) =>
      Promise.all([tx.now(), tx.now(), tx.wake(incidentJob("i1"), 0), Promise.reject(new Error("No"))]);
    await expect(store.transact(failing)).rejects.toThrow("No");
    expect(await store.jobs.due(Infinity, 1)).toEqual([]);
  });

  test("transactions run one at a time, across stores", async () => {
    const { store, again } = await fresh();
    const stores = [store, await again()];
    const increment = async (tx) => {
      const value = (await tx.records.get(notes, "count")) ?? 0;
      await new Promise(setImmediate);
      await tx.records.put(notes, "count", value + 1);
      await tx.appendJournal("system", [sampleEntry("counted")]);
    };
    await Promise.all(Array.from({ length: 24 }, (_, n) => stores[n % 2].transact(increment)));
    expect(await store.records.get(notes, "count")).toBe(24);
    expect(await store.audit.verify()).toMatchObject({ ok: true, entries: 24 });
  });

  test("incidents are filtered, and paged newest first", async () => {
    const { store } = await fresh();
    const finding = { playbook: "calico-vxlan", verdict: "fault", cause: "off", summary: "Off" };
    await save(
      store,
      sampleIncident("a", { status: "repaired", findings: [finding], causeKey: "k" }, 3000),
      sampleIncident("b", { status: "escalated", standing: true }, 1000),
      sampleIncident("c", { status: "no-action", mergedInto: "a" }, 2000),
      sampleIncident("d", { target: { cluster: "edge", kind: "cluster", name: "edge" } }, 2000),
    );
    for (const [filter, ids] of [
      [{}, "adcb"],
      [{ clusters: ["edge"] }, "d"],
      [{ statuses: ["repaired", "escalated"] }, "ab"],
      [{ statuses: [] }, ""],
      [{ playbook: "calico-vxlan" }, "a"],
      [{ targetKey: "prod/node/n1" }, "acb"],
      [{ causeKey: "k" }, "a"],
      [{ standing: true }, "b"],
      [{ createdSince: 2000 }, "adc"],
      [{ merged: false }, "adb"],
    ]) {
      expect((await store.findIncidents(filter)).map(({ id }) => id).join("")).toBe(ids);
      expect((await store.listIncidents(filter, { limit: 1 })).total).toBe(ids.length);
    }
    const { next } = await store.listIncidents({}, { limit: 2 });
    const rest = await store.listIncidents({}, { limit: 2, cursor: next });
    expect(rest).toMatchObject({ items: [{ id: "c" }, { id: "b" }], next: null });
    await expect(store.listIncidents({}, { limit: 1, cursor: "x" })).rejects.toMatchObject({
      kind: "invalid",
    });
  });

  test("records are listed in key order, taken once, and expire", async () => {
    const { store } = await fresh();
    const { records } = store;
    for (const key of ["a/2", "a/10", "a_", "B", "a/\0", "a/é"]) await records.put(notes, key, 1);
    await records.put(notes, "B", 2);
    await records.put({ ...notes, name: "others" }, "a/3", 1);
    const keys = async (options) => (await records.list(notes, options)).map(({ key }) => key);
    expect(await keys({ prefix: "a/" })).toEqual(["a/\0", "a/10", "a/2", "a/é"]);
    expect(await records.list(notes, { limit: 1 })).toEqual([{ key: "B", value: 2 }]);

    expect(await records.putNew(notes, "B", 3)).toBe(false);
    await records.delete(notes, "B");
    expect(await records.putNew(notes, "B", 3, { ttlMs: 3_600_000 })).toBe(true);
    expect(await records.putNew(notes, "B", 4)).toBe(false);
    await records.put(notes, "B", 5, { ttlMs: 0 });
    expect(await records.get(notes, "B")).toBeUndefined();
    expect(await records.putNew(notes, "B", 6)).toBe(true);
    expect(await records.get(notes, "B")).toBe(6);
  });
}
