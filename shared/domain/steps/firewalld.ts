import { z } from "zod";
import { Opening, STATES } from "../facts/firewalld.ts";
import { defineStep } from "../plan.ts";
import { listOf } from "../text.ts";

function describeOpening({ zone, port, source }: Opening): string {
  if (!port) return `add the source ${source} to the zone ${zone}`;
  return `open ${port.protocol.toUpperCase()} ${port.number} to ${source} in the zone ${zone}`;
}

/** `states` are those that lack the opening, so an undo leaves what was open before. Nothing is reloaded. */
export const openFirewalld = defineStep({
  name: "open-firewalld",
  input: z.strictObject({
    node: z.string(),
    changes: z.array(z.strictObject({ opening: Opening, states: z.array(z.enum(STATES)).min(1) })).min(1),
  }),
  risk: "approve",
  undo: "plain",
  describe: ({ node, changes }) => ({
    summary: `In firewalld on ${node}, now and permanently, ${listOf(
      changes.map(({ opening }) => describeOpening(opening)),
      changes.length,
    )}`,
    node,
  }),
});
