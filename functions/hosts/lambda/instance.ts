import { openQueue } from "../../../queues/open.ts";
import { jsonLog } from "../../../shared/json-log.ts";
import { openStore } from "../../../shared/store/open.ts";
import { lambdaConfig } from "./config.ts";

/** Kept for the life of this instance of the function. A failure is not kept, so the next call tries again. */
export function kept<T>(make: () => Promise<T>): () => Promise<T> {
  let made: Promise<T> | undefined;
  return () => {
    made ??= make().catch((error: unknown) => {
      made = undefined;
      throw error;
    });
    return made;
  };
}

const config = kept(lambdaConfig);

/** All that the intake needs. */
export const basics = kept(async () => {
  const { log: logging, store, queue } = await config();
  const log = jsonLog(logging);
  const [opened, sqs] = await Promise.all([openStore(store.url?.reveal()), openQueue(queue, log)]);
  return { config: await config(), log, store: opened, queue: sqs };
});

/** The whole engine, with every playbook. */
export const everything = kept(async () => {
  const [{ assemble }, { config, ...overrides }] = await Promise.all([import("../assemble.ts"), basics()]);
  return assemble(config, overrides);
});

export function deadlineOf(context: { getRemainingTimeInMillis(): number }): number {
  return Date.now() + context.getRemainingTimeInMillis();
}
