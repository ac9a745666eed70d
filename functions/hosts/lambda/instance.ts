import { assemble } from "../assemble.ts";
import { lambdaConfig } from "./config.ts";
import { kept } from "./kept.ts";

const config = kept(lambdaConfig);

/** The whole engine, with every playbook. */
export const everything = kept(async () => assemble(await config()));

export function deadlineOf(context: { getRemainingTimeInMillis(): number }): number {
  return Date.now() + context.getRemainingTimeInMillis();
}
