import { z } from "zod";
import { Translation } from "../facts/conntrack.ts";
import { withPort } from "../ip.ts";
import { defineStep } from "../plan.ts";
import { listOf } from "../text.ts";

/** A client's next packet makes a new entry, from the node's present rules. */
export const deleteConntrackEntries = defineStep({
  name: "delete-conntrack-entries",
  input: z.strictObject({ node: z.string(), stale: z.array(Translation).min(1) }),
  risk: "approve",
  undo: "needless",
  describe: ({ node, stale }) => ({
    summary: `On ${node}, delete the UDP conntrack entries that send ${listOf(
      stale.map(({ address, port, leadsTo }) => `${withPort(address, port)} to ${leadsTo}`),
    )}`,
    node,
  }),
});
