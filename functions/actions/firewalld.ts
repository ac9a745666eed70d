import { z } from "zod";
import {
  addToFirewalld,
  queryFirewalld,
  removeFromFirewalld,
  Setting,
} from "../../shared/clients/commands/firewalld.ts";
import { openFirewalld } from "../../shared/domain/steps/firewalld.ts";
import { applied, defineAction, drifted, partial, pending } from "../worker/action.ts";

const settingsOf = ({ changes }: z.infer<typeof openFirewalld.input>): Setting[] =>
  changes.flatMap(({ opening, states }) => states.map((state) => ({ opening, state })));

const Receipt = z.object({ added: z.array(Setting) });

/** Someone may add a setting between the plan and the step. Without a receipt, all that the plan found missing counts. */
const ownSettings = (input: z.infer<typeof openFirewalld.input>, receipt: unknown): Setting[] =>
  Receipt.safeParse(receipt).data?.added ?? settingsOf(input);

export const openFirewalldAction = defineAction(openFirewalld, {
  repeat: "conditional",
  async observe(input, { nodes, receipt }) {
    const { node } = input;
    const settings = ownSettings(input, receipt);
    const found = await nodes.shell({ node }).run(queryFirewalld(settings));
    const taken = settings[found.indexOf("elsewhere")];
    if (taken)
      return drifted(`Someone has put ${taken.opening.source} in another zone of firewalld on ${node}`);
    if (!found.includes("yes")) return pending();
    return found.includes("no") ? partial() : applied();
  },
  apply: async (input, { nodes }) => ({
    added: await nodes.shell({ node: input.node }).run(addToFirewalld(settingsOf(input))),
  }),
  undo: (input, { nodes, receipt }) =>
    nodes.shell({ node: input.node }).run(removeFromFirewalld(ownSettings(input, receipt).toReversed())),
});
