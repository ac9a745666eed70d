import { expect, test } from "vitest";
import { incidentJob } from "../../shared/domain/job.ts";
import { HOUR } from "../../shared/domain/time.ts";

const job = incidentJob("i1");

export function jobsContract(fresh) {
  test("a job is claimed when it is due, by one holder", async () => {
    const { store, again } = await fresh();
    const other = await again();
    const later = (await store.now()) + HOUR;
    expect(await store.jobs.claim(job, HOUR)).toEqual({ retryAt: null });
    await store.jobs.wake(job, later);
    await store.jobs.wake(job, later + HOUR);
    await store.jobs.ensure(job);
    expect(await store.jobs.claim(job, HOUR)).toEqual({ retryAt: later });
    expect(await store.jobs.due(later - 1, 10)).toEqual([]);
    expect(await store.jobs.due(later, 10)).toEqual([{ job, dueAt: later, failures: 0 }]);

    await store.jobs.wake(job);
    const claims = await Promise.all([store, other, store, other].map(({ jobs }) => jobs.claim(job, HOUR)));
    expect(claims.filter((claim) => "token" in claim)).toHaveLength(1);
    expect(claims.filter(({ retryAt }) => retryAt >= later)).toHaveLength(3);
    expect(await store.jobs.due(Infinity, 10)).toEqual([]);
  });

  test("a release keeps a wake-up that came during the run, and otherwise ends the job", async () => {
    const { store } = await fresh();
    const { jobs } = store;
    const now = await store.now();
    await jobs.ensure(job);
    for (const [woken, asked, due] of [
      [now - 2, null, now - 2],
      [now - 2, now + HOUR, now - 2],
      [now + HOUR, now - 3, now - 3],
      [undefined, now - 4, now - 4],
      [undefined, null, null],
    ]) {
      const lease = await jobs.claim(job, HOUR);
      if (woken) await store.transact((tx) => tx.wake(job, woken));
      expect(await jobs.release(lease, asked)).toBe(due);
      expect(await store.transact((tx) => tx.holds(lease))).toBe(false);
    }
    expect(await jobs.claim(job, HOUR)).toEqual({ retryAt: null });
  });

  test("a lease that ran out goes to another, and fences off its first holder", async () => {
    const { store } = await fresh();
    const { jobs } = store;
    await jobs.ensure(job);
    const first = await jobs.claim(job, 0);
    expect(await jobs.due(await store.now(), 10)).toMatchObject([{ job, failures: 1 }]);
    expect(await jobs.renew(first, HOUR)).toBe(true);
    expect(await jobs.claim(job, HOUR)).toHaveProperty("retryAt");

    await jobs.renew(first, 0);
    const second = await jobs.claim(job, HOUR);
    expect(second.failures).toBe(1);
    expect(await jobs.renew(first, HOUR)).toBe(false);
    expect(await jobs.release(first, null)).toBeNull();
    expect(await jobs.release(first, 1)).toBeNull();
    expect(await store.transact(async (tx) => [await tx.holds(first), await tx.holds(second)])).toEqual([
      false,
      true,
    ]);
  });

  test("failures count up until a run ends well", async () => {
    const { store } = await fresh();
    await store.jobs.ensure(job);
    const seen = [];
    for (const failed of [true, true, false, false]) {
      const lease = await store.jobs.claim(job, HOUR);
      seen.push(lease.failures);
      await store.jobs.release(lease, 1, failed);
    }
    expect(seen).toEqual([0, 1, 2, 0]);
  });
}
