import { afterAll, expect, test } from "vitest";
import { incidentJob } from "../../shared/domain/job.ts";
import { openTestQueue, queueContract } from "../contract/queue.suite.ts";
import { startRedis } from "./servers/redis.ts";

const redis = await startRedis();
afterAll(() => redis.stop());

let queues = 0;
const newConfig = () => ({ url: redis.url, name: `test${queues++}` });
queueContract(newConfig);

test("with Redis down, sends fail and a close returns; once it is back, old and new queues deliver", async () => {
  const seen = new Set();
  async function consumer() {
    const queue = await openTestQueue(newConfig());
    await queue.consume(async ({ id }) => void seen.add(id), { concurrency: 1 });
    return queue;
  }
  const [before, closedMeanwhile] = [await consumer(), await consumer()];
  await before.send(incidentJob("first"));
  await expect.poll(() => seen.has("first")).toBe(true);

  await redis.crash();
  const during = await consumer();
  const outcomes = await Promise.allSettled([before, during].map((queue) => queue.send(incidentJob("lost"))));
  expect(outcomes.map(({ reason }) => reason?.kind)).toEqual(["unavailable", "unavailable"]);
  await Promise.all([closedMeanwhile.close(), (await consumer()).close()]);

  await redis.resume();
  for (const [id, queue] of Object.entries({ before, during })) {
    await expect.poll(() => queue.send(incidentJob(id))).toBeUndefined();
    await expect.poll(() => seen.has(id)).toBe(true);
  }
});
