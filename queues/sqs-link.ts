import { outbound } from "../shared/clients/outbound.ts";
import type { Config } from "../shared/config/schema.ts";
import type { Job } from "../shared/domain/job.ts";
import { digest } from "../shared/domain/json.ts";
import { SECOND } from "../shared/domain/time.ts";
import type { Log } from "../shared/log.ts";
import { brokerNamed } from "./broker.ts";

/** Of each call. A connection that was kept open may have been dropped meanwhile. */
export const SQS_ATTEMPTS = 2;

export const seconds = (ms: number): number => Math.ceil(ms / SECOND);

/** Where an SQS queue is, how it is reached, and what its messages look like. */
export function sqsLink(config: Config["queue"], log: Log) {
  const QueueUrl = config.url.reveal();
  const { origin, hostname, pathname } = new URL(QueueUrl);
  const remedy = "Check queue.url, the AWS credentials and their rights, and the route to SQS.";
  return {
    QueueUrl,
    origin,
    region: config.region ?? /(?:^|\.)sqs(?:-fips)?\.([a-z\d-]+)\./.exec(hostname)?.[1],
    broker: brokerNamed(`SQS queue ${pathname.split("/").at(-1)}`, remedy, log, [
      process.env.AWS_SESSION_TOKEN,
    ]),
    agent: outbound({ service: "SQS", directLoopback: true }).agent(origin),
    messageFor: ({ kind, id }: Job, delayMs: number, lane: string) => ({
      QueueUrl,
      MessageBody: JSON.stringify({ kind, id }),
      DelaySeconds: seconds(delayMs),
      // On a standard queue a group orders nothing. It keeps one lane's backlog from delaying the others.
      MessageGroupId: digest(lane),
    }),
  };
}
