import Sqlite from "better-sqlite3";
import { expect, test, vi } from "vitest";
import { OPEN_STATUSES } from "../../shared/domain/incident.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import { placementOf, sampleSignal } from "../support/store-samples.ts";

const page = { limit: 50 };

/** SQLite's plans for the statements that `work` prepares. */
async function plansOf(work) {
  const store = await openStore("sqlite::memory:");
  const prepare = vi.spyOn(Sqlite.prototype, "prepare");
  await work(store);
  const [[file], statements] = [prepare.mock.contexts, prepare.mock.calls.map(([sql]) => sql)];
  prepare.mockRestore();
  const steps = statements.flatMap((sql) => {
    const blanks = Array.from(sql.match(/\?/g) ?? [], () => 1);
    return file.prepare(`explain query plan ${sql}`).all(blanks);
  });
  await store.close();
  return steps.map(({ detail }) => detail).join("\n");
}

test("intake and placing scan no table", async () => {
  const plans = await plansOf(async (store) => {
    await store.accept([sampleSignal("a"), sampleSignal("a"), sampleSignal("b")]);
    const waiting = await store.waitingSignals("prod", 500);
    await store.transact((tx) => tx.placeSignals(waiting.map((signal) => placementOf(signal))));
    await store.transact((tx) => tx.moveSignals("a", "b"));
  });
  expect(plans).toContain("SEARCH signals");
  expect(plans).not.toMatch(/SCAN (signals|waiting|repeats)/);
});

test.for([
  ["listSignals", {}, "sqlite_autoindex_signals_1"],
  ["listSignals", { clusters: ["prod"] }, "signals_by_cluster"],
  ["listSignals", { name: "a" }, "signals_by_name"],
  ["listSignals", { source: "a" }, "signals_by_source"],
  ["listSignals", { withReason: true }, "signals_with_reason"],
  ["listSignals", { incidentId: "a" }, "signals_by_incident"],
  ["listSignals", { incidentId: "a", clusters: ["prod"] }, "signals_by_incident"],
  ["listIncidents", {}, "incidents_by_age"],
  ["listIncidents", { clusters: ["prod"] }, "incidents_by_cluster"],
  ["listIncidents", { targetKey: "a" }, "incidents_by_target"],
  ["listIncidents", { causeKey: "a" }, "incidents_by_cause"],
])("%s with %j reads %s in its order", async ([list, filter, index]) => {
  const plans = await plansOf((store) => store[list](filter, page));
  expect(plans.split("\n")[0]).toMatch(new RegExp(`INDEX ${index}\\b`));
  expect(plans).not.toContain("TEMP B-TREE");
});

test.for([
  ["findSignals", { episodeKey: "a", clusters: ["prod"] }, "sqlite_autoindex_signals_2"],
  ["findIncidents", { clusters: ["prod"], statuses: OPEN_STATUSES }, "incidents_by_cluster_status"],
  ["findIncidents", { statuses: OPEN_STATUSES }, "incidents_by_status"],
  ["findIncidents", { clusters: ["prod"], standing: true }, "incidents_standing"],
  ["findIncidents", { standing: true }, "incidents_standing"],
])("%s with %j reads only its few matches, from %s", async ([find, filter, index]) => {
  expect(await plansOf((store) => store[find](filter, 10))).toContain(`INDEX ${index}`);
});
