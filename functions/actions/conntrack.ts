import { deleteEntries, listTranslations } from "../../shared/clients/commands/conntrack.ts";
import { isSameTranslation } from "../../shared/domain/facts/conntrack.ts";
import { deleteConntrackEntries } from "../../shared/domain/steps/conntrack.ts";
import { applied, defineAction, pending } from "../worker/action.ts";

export const deleteConntrackEntriesAction = defineAction(deleteConntrackEntries, {
  repeat: "harmless",
  async observe({ node, stale }, { nodes }) {
    const found = await nodes.shell({ node }).run(listTranslations(stale.map(({ address }) => address)));
    return found.some((one) => stale.some(isSameTranslation(one))) ? pending() : applied();
  },
  apply: ({ node, stale }, { nodes }) => nodes.shell({ node }).run(deleteEntries(stale)),
});
