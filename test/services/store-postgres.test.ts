import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { incidentJob } from "../../shared/domain/job.ts";
import { HOUR } from "../../shared/domain/time.ts";
import { openStore } from "../../shared/store/setup/open.ts";
import { storeContract } from "../contract/store.suite.ts";
import { placementOf, sampleIncident, sampleSignal, saveWithJournal } from "../support/store-samples.ts";
import { startPostgres } from "./servers/postgres.ts";

const postgres = await startPostgres();
afterAll(() => postgres.stop());

storeContract(() => postgres.newDatabase());

async function twoStores() {
  const url = await postgres.newDatabase();
  const stores = [await openStore(url), await openStore(url)];
  onTestFinished(() => Promise.all(stores.map((store) => store.close())));
  return stores;
}

test("a frozen transaction holds up no intake, and loses the lock and its writes", async () => {
  const [frozen, other] = await twoStores();
  await other.accept([sampleSignal("a")]);
  const [signal] = await other.waitingSignals("prod", 1);

  let thaw;
  const stuck = frozen.transact(async (tx) => {
    await tx.saveIncident(sampleIncident("lost"));
    await tx.placeSignals([placementOf(signal, { incidentId: "lost" })]);
    await new Promise((resolve) => {
      thaw = resolve;
    });
  });
  await expect.poll(() => thaw).toBeDefined();

  const order = [];
  const next = saveWithJournal(other, sampleIncident("next")).then(() => order.push("engine"));
  for (const store of [frozen, other]) {
    order.push((await store.accept([sampleSignal("a"), sampleSignal(order.length)])).repeated);
  }
  await next;
  expect(order).toEqual([1, 1, "engine"]);

  thaw();
  await expect(stuck).rejects.toMatchObject({ kind: "unavailable" });
  expect(await frozen.findIncidents({})).toMatchObject([{ id: "next" }]);
  expect(await frozen.waitingSignals("prod", 10)).toHaveLength(3);
});

test("leases go by the database's clock, whatever this machine's says", async () => {
  const [one, two] = await twoStores();
  const job = incidentJob("a");
  await one.jobs.ensure(job);
  await one.jobs.claim(job, HOUR);
  const trueTime = Date.now();

  vi.useFakeTimers({ toFake: ["Date"], now: trueTime + 24 * HOUR });
  onTestFinished(() => vi.useRealTimers());
  expect(await two.now()).toBeLessThan(trueTime + HOUR);
  expect(await two.jobs.claim(job, HOUR)).toHaveProperty("retryAt");
});

test("a store is unavailable while PostgreSQL is down, and recovers with all that it acknowledged", async () => {
  const [store] = await twoStores();
  await store.accept([sampleSignal("a")]);
  await postgres.crash();
  for (const call of [store.accept([sampleSignal("b")]), store.transact((tx) => tx.now()), store.now()].map(
    (p) => p.catch((error) => error),
  )) {
    expect(await call).toMatchObject({ kind: "unavailable" });
  }
  await postgres.resume();
  expect(await store.accept([sampleSignal("a"), sampleSignal("b")])).toMatchObject({
    stored: 1,
    repeated: 1,
  });
});

test("an error names the database and the remedy, and not the password", async () => {
  const url = (await postgres.newDatabase()).replace("kubemend@", "kubemend:hunter2@");
  const { message, remedy } = await openStore(`${url}x`).catch((error) => error);
  expect(message).toMatch(/postgres:\/\/127.0.0.1:\d+\/test\d+x is unavailable: database .* does not exist/);
  expect(remedy).toContain("store.url");
});
