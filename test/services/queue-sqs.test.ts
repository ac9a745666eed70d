import { setTimeout as sleep } from "node:timers/promises";
import { SendMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, describe, expect, test } from "vitest";
import { incidentJob } from "../../shared/domain/job.ts";
import { heldHandler, openTestQueue, queueContract } from "../contract/queue.suite.ts";
import { startMoto } from "./servers/moto.ts";
import { freePort } from "./servers/program.ts";

const moto = await startMoto();
Object.assign(process.env, moto.env);
afterAll(() => moto.stop());

describe("on moto, a stand-in for SQS", () => {
  queueContract(async () => ({ url: await moto.newQueue() }));

  test("a message stays hidden for as long as its job runs", async () => {
    const queue = await openTestQueue({ url: await moto.newQueue(), visibility: "3s" });
    const { started, handle } = heldHandler();
    await queue.consume(handle, { concurrency: 2 });
    await queue.send(incidentJob("long"));
    await expect.poll(() => started).toEqual(["long"]);
    await sleep(4500);
    expect(started).toEqual(["long"]);
  });

  test("a message that is no job becomes a dead letter", async () => {
    const url = await moto.newQueue({ maxReceiveCount: 1 });
    const queue = await openTestQueue({ url });
    const { started, handle } = heldHandler();
    await moto.sqs.send(new SendMessageCommand({ QueueUrl: url, MessageBody: "not JSON" }));
    await queue.consume(handle, { concurrency: 1 });
    await expect.poll(() => queue.depth()).toEqual({ waiting: 0, dead: 1 });
    expect(started).toEqual([]);
  });
});

test("a send to an SQS that does not answer fails as unavailable", async () => {
  const queue = await openTestQueue({ url: `http://127.0.0.1:${await freePort()}/123456789012/jobs` });
  await expect(queue.send(incidentJob("a"))).rejects.toMatchObject({
    kind: "unavailable",
    message: expect.stringContaining("SQS queue jobs"),
  });
});
