import { setTimeout as sleep } from "node:timers/promises";
import {
  ChangeMessageVisibilityCommand,
  DeleteMessageCommand,
  GetQueueAttributesCommand,
  type Message,
  ReceiveMessageCommand,
  SendMessageCommand,
  SQSClient,
} from "@aws-sdk/client-sqs";
import { z } from "zod";
import type { Config } from "../shared/config/schema.ts";
import { Job } from "../shared/domain/job.ts";
import { SECOND } from "../shared/domain/time.ts";
import type { Log } from "../shared/log.ts";
import { coalescing } from "./broker.ts";
import { LONGEST_DELAY_MS, type Queue } from "./queue.ts";
import { SQS_ATTEMPTS, seconds, sqsLink } from "./sqs-link.ts";

const LONG_POLL_MS = 20 * SECOND;
const LARGEST_BATCH = 10;

const RedrivePolicy = z.object({ deadLetterTargetArn: z.string() });

export function sqsQueue(config: Config["queue"], log: Log): Queue {
  const { QueueUrl, origin, region, broker, agent, messageFor } = sqsLink(config, log);
  // The SDK is pinned to a version that supports Node 20. Its notice about later ones would break the JSON log.
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
  const client = new SQSClient({
    endpoint: origin,
    region,
    requestHandler: { httpAgent: agent, httpsAgent: agent },
    maxAttempts: SQS_ATTEMPTS,
  });

  const stopping = new AbortController();
  const running = new Set<Promise<void>>();
  let polling: Promise<void> | undefined;

  function hide({ ReceiptHandle }: Message, forMs: number) {
    const command = new ChangeMessageVisibilityCommand({
      QueueUrl,
      ReceiptHandle,
      VisibilityTimeout: seconds(forMs),
    });
    return broker.call((abortSignal) => client.send(command, { abortSignal })).catch(broker.complain);
  }

  async function deliver(message: Message, handle: (job: Job) => Promise<void>): Promise<void> {
    const keepHidden = setInterval(() => hide(message, config.visibility), config.visibility / 3);
    try {
      await handle(Job.parse(JSON.parse(message.Body ?? "")));
    } catch {
      clearInterval(keepHidden);
      // It comes again, until the queue's redrive policy moves it to the dead letters.
      const receives = Number(message.Attributes?.ApproximateReceiveCount ?? 1);
      await hide(message, Math.min(config.retryAfter * 2 ** (receives - 1), LONGEST_DELAY_MS));
      return;
    }
    clearInterval(keepHidden);
    const command = new DeleteMessageCommand({ QueueUrl, ReceiptHandle: message.ReceiptHandle });
    await broker.call((abortSignal) => client.send(command, { abortSignal })).catch(broker.complain);
  }

  async function receive(most: number): Promise<Message[]> {
    const command = new ReceiveMessageCommand({
      QueueUrl,
      MaxNumberOfMessages: Math.min(most, LARGEST_BATCH),
      WaitTimeSeconds: seconds(LONG_POLL_MS),
      VisibilityTimeout: seconds(config.visibility),
      MessageSystemAttributeNames: ["ApproximateReceiveCount"],
    });
    // AbortSignal.any would leave something behind on the long-lived signal with each poll.
    const poll = new AbortController();
    const end = () => poll.abort();
    stopping.signal.addEventListener("abort", end);
    try {
      const ask = () => client.send(command, { abortSignal: poll.signal });
      return (await broker.call(ask, LONG_POLL_MS + 10 * SECOND)).Messages ?? [];
    } catch (error) {
      end();
      if (!stopping.signal.aborted) broker.complain(error);
      return await sleep(SECOND, [], { signal: stopping.signal }).catch(() => []);
    } finally {
      stopping.signal.removeEventListener("abort", end);
    }
  }

  /** Takes only as many as can start: every receive counts towards the dead letters. */
  async function poll(handle: (job: Job) => Promise<void>, concurrency: number): Promise<void> {
    while (!stopping.signal.aborted) {
      for (const message of await receive(concurrency - running.size)) {
        const work = deliver(message, handle).finally(() => running.delete(work));
        running.add(work);
      }
      if (running.size >= concurrency) await Promise.race(running);
    }
  }

  async function attributesOf(url: string) {
    const command = new GetQueueAttributesCommand({ QueueUrl: url, AttributeNames: ["All"] });
    const { Attributes } = await broker.call((abortSignal) => client.send(command, { abortSignal }));
    return { size: Number(Attributes?.ApproximateNumberOfMessages ?? 0), redrive: Attributes?.RedrivePolicy };
  }

  return {
    send: coalescing(async (job, delayMs, lane) => {
      const command = new SendMessageCommand(messageFor(job, delayMs, lane));
      await broker.call((abortSignal) => client.send(command, { abortSignal }));
    }),

    async consume(handle, { concurrency }) {
      polling = poll(handle, concurrency);
    },

    async depth() {
      const { size, redrive } = await attributesOf(QueueUrl);
      if (!redrive) return { waiting: size, dead: 0 };
      // A dead-letter queue is in its source's account and region, so their URLs differ only in the name.
      const name = RedrivePolicy.parse(JSON.parse(redrive)).deadLetterTargetArn.split(":").at(-1);
      return { waiting: size, dead: (await attributesOf(new URL(`./${name}`, QueueUrl).href)).size };
    },

    async close() {
      stopping.abort();
      await polling;
      await Promise.all(running);
      client.destroy();
    },
  };
}
