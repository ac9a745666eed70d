import { expect, test } from "vitest";
import { placeJob } from "../../shared/domain/job.ts";
import { placementOf, sampleSignal } from "../support/store-samples.ts";

const HOSTILE = "nul\0 lone\ud800 escape\x010000 quote'\" 🙂";

export function signalsContract(fresh) {
  test("concurrent calls store each distinct signal once, and count the copies", async () => {
    const { store } = await fresh();
    const answers = await Promise.all([
      store.accept([sampleSignal("a"), sampleSignal("b"), sampleSignal("a")]),
      store.accept([sampleSignal("b"), sampleSignal("c", { cluster: null })]),
      store.accept([]),
    ]);
    expect(answers).toEqual([
      { stored: 2, repeated: 1, jobs: [placeJob("prod")] },
      { stored: 1, repeated: 1, jobs: [placeJob(null)] },
      { stored: 0, repeated: 0, jobs: [] },
    ]);
    expect(await store.accept([sampleSignal("a")])).toEqual({ stored: 0, repeated: 1, jobs: [] });

    const { items, total } = await store.listSignals({}, { limit: 10 });
    expect(total).toBe(3);
    expect(items.map(({ episodeKey, repeats }) => `${episodeKey}${repeats}`)).toEqual(["c0", "b1", "a2"]);
    const due = await store.jobs.due(await store.now(), 10);
    expect(due.map(({ job }) => job.id).sort()).toEqual(["", "prod"]);
  });

  test("two stores that take the same signals in opposite orders agree", async () => {
    const { store, again } = await fresh();
    const other = await again();
    const signals = Array.from({ length: 600 }, (_, n) => sampleSignal(n, { cluster: `c${n % 3}` }));
    for (const stored of [600, 0]) {
      const [one, two] = await Promise.all([store.accept(signals), other.accept(signals.toReversed())]);
      expect(one.stored + two.stored).toBe(stored);
    }
    const { items, total } = await store.listSignals({}, { limit: 1000 });
    expect(total).toBe(600);
    expect(new Set(items.map(({ repeats }) => repeats))).toEqual(new Set([3]));
  });

  test("only a filter stops the count, and an order is none", async () => {
    const { store } = await fresh();
    await store.accept(Array.from({ length: 10_001 }, (_, n) => sampleSignal(n)));
    const total = async (filter) => (await store.listSignals(filter, { limit: 1 })).total;
    expect([await total({ oldestFirst: true }), await total({ clusters: ["prod"] })]).toEqual([
      10_001, 10_000,
    ]);
  });

  test("a signal that arrives with a reason never waits", async () => {
    const { store } = await fresh();
    expect((await store.accept([sampleSignal("a", { reason: "Unrelated" })])).jobs).toEqual([]);
    expect(await store.waitingSignals("prod", 10)).toEqual([]);
    expect(await store.findSignals({ withReason: true }, 10)).toMatchObject([{ reason: "Unrelated" }]);
  });

  test("a malformed signal fails its own call alone", async () => {
    const { store } = await fresh();
    const calls = [[sampleSignal("a", { occurredAt: "yesterday" })], [sampleSignal("b")]];
    const results = await Promise.allSettled(calls.map((signals) => store.accept(signals)));
    expect(results.map(({ status }) => status)).toEqual(["rejected", "fulfilled"]);
  });

  test("placing ends the wait, and only a repeat after the quiet time starts another", async () => {
    const { store } = await fresh();
    const signals = ["over", "quiet", "never"].map((key) => sampleSignal(key, { cluster: null }));
    await store.accept(signals);
    expect(await store.waitingSignals(null, 2)).toMatchObject([
      { episodeKey: "over" },
      { episodeKey: "quiet" },
    ]);

    const now = await store.now();
    const target = { cluster: "prod", kind: "node", name: "n1" };
    const placements = (await store.waitingSignals(null, 10)).map((signal, index) => {
      const quietUntil = [now - 0.5, now + 3_600_000, null][index];
      return placementOf(signal, { cluster: "prod", target, incidentId: "i1", quietUntil });
    });
    await store.transact((tx) => tx.placeSignals(placements));
    expect(await store.waitingSignals(null, 10)).toEqual([]);

    expect(await store.accept(signals)).toEqual({ stored: 0, repeated: 3, jobs: [placeJob("prod")] });
    expect(await store.waitingSignals("prod", 10)).toMatchObject([
      { episodeKey: "over", cluster: "prod", target, incidentId: "i1", repeats: 1 },
    ]);

    await store.transact((tx) => tx.moveSignals("i1", "i2"));
    expect(await store.findSignals({ incidentId: "i1" }, 10)).toEqual([]);
    expect(await store.findSignals({ incidentId: "i2" }, 10)).toHaveLength(3);
  });

  test("lists filter and page without a gap or a double", async () => {
    const { store } = await fresh();
    await store.accept([
      ...Array.from({ length: 7 }, (_, n) => sampleSignal(n)),
      sampleSignal(3, { dedupeKey: "3/resolved", status: "resolved" }),
      sampleSignal("x", { cluster: "edge", source: "nsx", name: "Alarm" }),
    ]);
    const seen = [];
    for (let cursor, first = true; first || cursor; first = false) {
      const page = await store.listSignals({ clusters: ["prod"] }, { limit: 4, cursor });
      expect(page.total).toBe(8);
      seen.push(...page.items.map(({ episodeKey }) => episodeKey));
      cursor = page.next;
    }
    expect(seen.join("")).toBe("36543210");

    const found = async (filter) => (await store.findSignals(filter, 20)).map(({ dedupeKey }) => dedupeKey);
    expect(await found({ episodeKey: "3", clusters: ["prod"] })).toEqual(["3/resolved", "3/firing"]);
    expect(await found({ source: "nsx" })).toEqual(["x/firing"]);
    expect(await found({ name: "Alarm" })).toEqual(["x/firing"]);
    expect(await found({ clusters: [] })).toEqual([]);
    await expect(store.listSignals({}, { limit: 1, cursor: "\0" })).rejects.toMatchObject({
      kind: "invalid",
    });
  });

  test.each([
    ["NULs and lone surrogates", HOSTILE],
    [
      "text too long for an index",
      Array.from({ length: 3000 }, (_, n) => (n * 7919).toString(36)).join("🙂"),
    ],
  ])("%s come back as they went in", async (_, text) => {
    const { store } = await fresh();
    const signal = sampleSignal(text, { source: text, name: text, cluster: text, labels: { [text]: text } });
    const { jobs } = await store.accept([
      signal,
      sampleSignal(`${text}\ud801`),
      sampleSignal(`${text}\ud802`),
    ]);
    expect((await store.listSignals({}, { limit: 1 })).total).toBe(3);
    expect(await store.jobs.claim(jobs[0], 1000)).toMatchObject({ job: placeJob(text) });

    const [waiting] = await store.waitingSignals(text, 10);
    expect(waiting).toMatchObject(signal);
    await store.transact((tx) => tx.placeSignals([placementOf(waiting, { reason: text })]));
    const filter = { clusters: [text], name: text, source: text, withReason: true };
    expect(await store.findSignals(filter, 10)).toMatchObject([{ ...signal, reason: text }]);
  });
}
