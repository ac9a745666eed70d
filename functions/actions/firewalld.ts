import type { z } from "zod";
import { changeFirewalld, queryFirewalld, type Setting } from "../../shared/clients/commands/firewalld.ts";
import { openFirewalld } from "../../shared/domain/steps/firewalld.ts";
import { applied, defineAction, drifted, partial, pending } from "../worker/action.ts";

const settingsOf = ({ changes }: z.infer<typeof openFirewalld.input>): Setting[] =>
  changes.flatMap(({ opening, states }) => states.map((state) => ({ opening, state })));

export const openFirewalldAction = defineAction(openFirewalld, {
  repeat: "conditional",
  async observe(input, { nodes }) {
    const { node } = input;
    const settings = settingsOf(input);
    const found = await nodes.shell({ node }).run(queryFirewalld(settings));
    const taken = settings[found.indexOf("elsewhere")];
    if (taken)
      return drifted(`Someone has put ${taken.opening.source} in another zone of firewalld on ${node}`);
    if (!found.includes("yes")) return pending();
    return found.includes("no") ? partial() : applied();
  },
  apply: (input, { nodes }) =>
    nodes.shell({ node: input.node }).run(changeFirewalld("add", settingsOf(input))),
  undo: (input, { nodes }) =>
    nodes.shell({ node: input.node }).run(changeFirewalld("remove", settingsOf(input).reverse())),
});
