import { expect, onTestFinished, test } from "vitest";
import { openQueue } from "../../queues/open.ts";
import { storageKeys } from "../../shared/config/storage.ts";
import { incidentJob } from "../../shared/domain/job.ts";
import { silentLog } from "../../shared/log.ts";

export async function openTestQueue(config) {
  const queue = await openQueue(storageKeys.queue.parse({ retryAfter: "10ms", ...config }), silentLog);
  onTestFinished(() => queue.close());
  return queue;
}

/** A handler that notes each job's id, and does not return until `release` is called. */
export function heldHandler() {
  const started = [];
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  onTestFinished(() => release());
  return { started, release, handle: ({ id }) => started.push(id) && released };
}

/** What every queue must do. `newConfig` gives the `queue` settings of an empty one. */
export function queueContract(newConfig) {
  const fresh = async () => openTestQueue(await newConfig());
  const job = incidentJob("a");

  async function collect(queue) {
    const seen = [];
    await queue.consume(async (arrived) => void seen.push(arrived), { concurrency: 4 });
    return seen;
  }

  test("jobs wait for a consumer, and arrive whatever their ids hold", async () => {
    const queue = await fresh();
    const jobs = ["17", "a:b", "", "nul\0 lone\ud800 🙂"].map(incidentJob);
    for (const one of jobs) await queue.send(one, 0, one.id);
    expect(await queue.depth()).toEqual({ waiting: 4, dead: 0 });

    const seen = await collect(queue);
    await expect.poll(() => new Set(seen)).toEqual(new Set(jobs));
    await expect.poll(() => queue.depth()).toEqual({ waiting: 0, dead: 0 });
  });

  test("a job arrives again after it has run", async () => {
    const queue = await fresh();
    const seen = await collect(queue);
    for (const times of [1, 2, 3]) {
      await queue.send(job);
      await expect.poll(() => seen.length).toBe(times);
    }
  });

  test("a running job can send its own successor", async () => {
    const queue = await fresh();
    let runs = 0;
    await queue.consume(async () => (++runs < 3 ? queue.send(job) : undefined), { concurrency: 1 });
    await queue.send(job);
    await expect.poll(() => runs).toBe(3);
  });

  test("a job does not wait behind its delayed twin", async () => {
    const queue = await fresh();
    const seen = await collect(queue);
    await queue.send(job, 600_000);
    await queue.send(job);
    await expect.poll(() => seen).toEqual([job]);
  });

  test("a delay is kept, and one past the limit is left to the sweeper", async () => {
    const queue = await fresh();
    const seen = await collect(queue);
    const sentAt = Date.now();
    await queue.send(incidentJob("next week"), 7 * 86_400_000);
    await queue.send(job, 200.5);
    await expect.poll(() => seen, { interval: 5 }).toEqual([job]);
    expect(Date.now() - sentAt).toBeGreaterThanOrEqual(200);
  });

  test("a flood of one job is merged", async () => {
    const queue = await fresh();
    await Promise.all(Array.from({ length: 500 }, () => queue.send(job)));
    expect([1, 2]).toContain((await queue.depth()).waiting);
  });

  test("no more jobs run at once than the concurrency", async () => {
    const queue = await fresh();
    const { started, release, handle } = heldHandler();
    for (const id of "abcde") await queue.send(incidentJob(id), 0, id);
    await queue.consume(handle, { concurrency: 2 });
    await expect.poll(async () => [started.length, (await queue.depth()).waiting]).toEqual([2, 3]);
    release();
    await expect.poll(() => started.toSorted().join("")).toBe("abcde");
  });

  test("a job that fails is tried again, and one that keeps failing is a dead letter", async () => {
    const queue = await fresh();
    const attempts = { once: 0, always: 0 };
    const handle = async ({ id }) => {
      if (++attempts[id] === 1 || id === "always") throw new Error("failed");
    };
    await queue.consume(handle, { concurrency: 2 });
    for (const id of ["once", "always"]) await queue.send(incidentJob(id));
    await expect.poll(() => queue.depth()).toEqual({ waiting: 0, dead: 1 });
    expect(attempts).toEqual({ once: 2, always: 5 });
  });

  test("closing waits for the running job, and starts no other", async () => {
    const queue = await fresh();
    const { started, release, handle } = heldHandler();
    const order = [];
    await queue.consume((arrived) => handle(arrived).then(() => order.push("finished")), { concurrency: 1 });
    await queue.send(job);
    await expect.poll(() => started).toEqual(["a"]);
    await queue.send(incidentJob("b"));

    const closing = queue.close().then(() => order.push("closed"));
    setTimeout(release, 100);
    await closing;
    expect([started, order]).toEqual([["a"], ["finished", "closed"]]);
  });
}
