// The real engine in a model world, which judges by its own record of writes. `npm run test:model` runs it long.
import fc from "fast-check";
import { expect, test } from "vitest";
import { summarize } from "../../../functions/chatops/incident-summary.ts";
import { incidentView } from "../../../functions/views/incident.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { play } from "../../support/engine/model/play.ts";
import { schedule } from "../../support/engine/model/schedules.ts";

const seed = Number(process.env.KUBEMEND_SEED ?? 20260101);

/** The terminal and the console print the view itself. Chat has a stored copy, which must not differ. */
function onIncident(incident) {
  const [{ plan, ruledOut }, chat] = [incidentView(incident), summarize(incident, [])];
  expect([chat.plan?.cautions, chat.ruledOut.map((line) => line.split(":")[0])]).toEqual([
    plan?.cautions,
    ruledOut.map(({ playbook }) => playbook),
  ]);
}

test("in any order of events no invariant is broken, and a plan that nothing holds back finishes", async () => {
  const endings = new Set();
  const property = fc.asyncProperty(schedule, async (one) => {
    for (const status of (await play(one, { onIncident })).endings) endings.add(status);
  });
  await fc.assert(property, { seed, numRuns: 300 });
  expect([...endings]).toEqual(
    expect.arrayContaining(["repaired", "mitigated", "undone", "escalated", "no-action"]),
  );
});

test("a schedule makes the same writes on SQLite as on the model's store", async () => {
  const onSqlite = { openStore: (clock) => openStore("sqlite::memory:", { clock }) };
  const property = fc.asyncProperty(schedule, async (one) => {
    expect(await play(one, onSqlite)).toEqual(await play(one));
  });
  await fc.assert(property, { seed, numRuns: 20, endOnFailure: true });
});
