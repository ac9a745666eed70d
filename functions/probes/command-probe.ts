import type { NodeCommand } from "../../shared/clients/node-shell.ts";
import type { Absent, FactKind } from "../../shared/domain/evidence.ts";
import { defineProbe, type Probe } from "../worker/probe.ts";

/** A fact that is the answer of one command on the node that it names. */
export function commandProbe<Args extends { node: string }, T>(
  fact: FactKind<Args, T>,
  command: (args: Args) => NodeCommand<NoInfer<T> | Absent>,
): Probe {
  return defineProbe(fact, "node", (args, { nodes }) => nodes.shell({ node: args.node }).run(command(args)));
}
