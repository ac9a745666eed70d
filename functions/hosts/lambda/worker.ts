import type { Context, SQSBatchResponse, SQSEvent } from "aws-lambda";
import { messageOf } from "../../../shared/domain/failure.ts";
import { Job } from "../../../shared/domain/job.ts";
import { deadlineOf, everything } from "./instance.ts";

/** Runs a batch's jobs side by side. The event source mapping must have `ReportBatchItemFailures`. */
export async function handler({ Records }: SQSEvent, context: Context): Promise<SQSBatchResponse> {
  const { engine, runtime } = await everything();
  const deadline = deadlineOf(context);
  const failures = Records.map(async ({ messageId, body }) => {
    try {
      await engine.run(Job.parse(JSON.parse(body)), { deadline });
      return [];
    } catch (error) {
      runtime.log.error(
        { messageId, reason: messageOf(error) },
        "A message failed, and goes back to the queue",
      );
      return [{ itemIdentifier: messageId }];
    }
  });
  const batchItemFailures = (await Promise.all(failures)).flat();
  await engine.settled();
  return { batchItemFailures };
}
