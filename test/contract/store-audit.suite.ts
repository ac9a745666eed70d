import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { canonicalJson } from "../../shared/domain/json.ts";
import { sampleEntry, sampleIncident, saveWithJournal } from "../support/store-samples.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");

export function auditContract(fresh) {
  /** Incidents a, b and c hold positions 1-3, 4-6 and 7-9. */
  async function withThreeIncidents() {
    const made = await fresh();
    for (const id of ["a", "b", "c"]) await saveWithJournal(made.store, sampleIncident(id));
    return made;
  }

  const removeB = ["journal", "ledger"].map((table) => `delete from ${table} where incident_id = 'b'`);
  test.each([
    ["an edited summary", ["update journal set summary = 'fine' where position = 5"], "edited"],
    ["an edited actor", ["update journal set actor = 'alice' where position = 9"], "edited"],
    ["an edited time", ["update journal set at = '2020-01-01T00:00:00.000Z' where position = 1"], "edited"],
    ["data that is no longer JSON", ["update journal set data = '{' where position = 5"], "edited"],
    [
      "an entry moved to another incident",
      ["update journal set incident_id = 'x' where position = 6"],
      "edited",
    ],
    ["a removed middle row", ["delete from journal where position = 5"], "removed"],
    ["an incident's removed last row", ["delete from journal where position = 6"], "removed"],
    ["the journal's removed last row", ["delete from journal where position = 9"], "removed"],
    ["a removed incident", [removeB[0], "delete from incidents where id = 'b'"], "incident-removed"],
    ["a removed incident whose journal stays", ["delete from incidents where id = 'b'"], "incident-removed"],
    [
      "an incident removed with its seals",
      [...removeB, "delete from incidents where id = 'b'"],
      "ledger-broken",
    ],
    ["an edited seal", ["update ledger set hash = 'x' where position = 9"], "ledger-broken"],
    ["an entry without a seal", ["delete from ledger where position = 9"], "unsealed"],
  ])("verify finds %s", async (_, statements, kind) => {
    const { store, runSql } = await withThreeIncidents();
    expect(await store.audit.verify()).toMatchObject({ ok: true, entries: 9, incidents: 3, problems: [] });
    await runSql(...statements);
    const { ok, problems } = await store.audit.verify();
    expect([ok, problems.map((problem) => problem.kind)]).toEqual([false, [kind]]);
  });

  test("a cut-off tail shows only against an exported head", async () => {
    const { store, runSql } = await withThreeIncidents();
    const { hash } = await store.audit.head();
    await store.transact((tx) => tx.appendJournal("c", [sampleEntry("reopened")]));
    expect((await store.audit.verify(hash)).ok).toBe(true);

    await runSql("delete from journal where position >= 9", "delete from ledger where position >= 9");
    expect((await store.audit.verify()).ok).toBe(true);
    expect((await store.audit.verify(hash)).problems).toMatchObject([{ kind: "head-not-found" }]);
  });

  test("verify reads a ledger of many pages", async () => {
    const { store, runSql } = await fresh();
    const entries = Array.from({ length: 1000 }, () => sampleEntry("paused"));
    await store.transact((tx) => tx.appendJournal("system", entries));
    await runSql("update journal set type = 'resumed' where position = 1000");
    expect(await store.audit.verify()).toMatchObject({ entries: 1000, problems: [{ position: 1000 }] });
  });

  test("a reader of the stream can resume from its cursor, and recompute every hash", async () => {
    const { store } = await withThreeIncidents();
    const start = await store.audit.entriesAfter(0, 4);
    const lines = [...start, ...(await store.audit.entriesAfter(start.at(-1).position, 100))];
    let head = "0".repeat(64);
    for (const { position, hash, ledgerHash, ...entry } of lines) {
      expect(hash).toBe(sha256(canonicalJson(entry)));
      head = sha256(`${head} ${position} ${entry.incidentId} ${hash}`);
      expect(ledgerHash).toBe(head);
    }
    expect(await store.audit.head()).toEqual({ position: 9, hash: head });
  });
}
