import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import aws4 from "aws4";
import { z } from "zod";
import type { Config } from "../shared/config/schema.ts";
import type { Log } from "../shared/log.ts";
import { coalescing } from "./broker.ts";
import type { Sender } from "./queue.ts";
import { SQS_ATTEMPTS, sqsLink } from "./sqs-link.ts";

const Refused = z.object({ __type: z.string(), message: z.string().default("") });

/** Only these: the whole answer to a bad signature quotes the request, and so the session's token. */
function whyRefused(status: number, body: string): string {
  try {
    const { __type: type, message } = Refused.parse(JSON.parse(body));
    return `${type.replace(/.*#/, "")}: ${message.split("\n")[0]}`;
  } catch {
    return `it answered ${status}`;
  }
}

/**
 * Sends with the credentials that Lambda puts in the environment. Loading the AWS SDK for this one call
 * would take a fifth of the intake's cold start.
 */
export function sqsSender(config: Config["queue"], log: Log): Sender {
  const { origin, region = process.env.AWS_REGION, broker, agent, messageFor } = sqsLink(config, log);

  async function post(body: string, signal: AbortSignal): Promise<void> {
    const { headers } = aws4.sign({
      service: "sqs",
      region,
      host: new URL(origin).host,
      headers: { "content-type": "application/x-amz-json-1.0", "x-amz-target": "AmazonSQS.SendMessage" },
      body,
    });
    // The agent brings TLS where the URL asks for it.
    const answer = await new Promise<IncomingMessage>((resolve, reject) =>
      request(origin, { method: "POST", headers, agent, signal }, resolve).on("error", reject).end(body),
    );
    const said = await text(answer);
    if (answer.statusCode !== 200) throw new Error(whyRefused(answer.statusCode ?? 0, said));
  }

  return {
    send: coalescing((job, delayMs, lane) =>
      broker.call(async (signal) => {
        const body = JSON.stringify(messageFor(job, delayMs, lane));
        for (let attempt = 1; attempt < SQS_ATTEMPTS; attempt++) {
          try {
            return await post(body, signal);
          } catch {}
        }
        return post(body, signal);
      }),
    ),
  };
}
