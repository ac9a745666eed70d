import type { Command } from "commander";
import { configOption, finish, serverOptions } from "./declare.ts";

const audit = () => import("../handlers/audit.ts");

export function addAudit(program: Command): void {
  const group = program
    .command("audit")
    .description("check and export the journal; with --config, straight from the store");
  const command = (name: string) => serverOptions(group.command(name)).addOption(configOption());

  command("verify")
    .description("recompute every hash, and look for what was edited or removed")
    .option("--head <hash>", "a head that was exported earlier, to find a tail that was cut off")
    .action((options) => finish(audit().then(({ verify }) => verify(options))));

  command("head")
    .description("print the ledger's head hash, to keep somewhere else")
    .action((options) => finish(audit().then(({ head }) => head(options))));

  command("stream")
    .description("print the journal as JSON Lines, oldest first")
    .option("--after <position>", "start after this position")
    .option("--cursor-file <file>", "start after the position in this file, and keep it up to date")
    .option("-f, --follow", "wait for new entries")
    .action((options) => finish(audit().then(({ stream }) => stream(options))));
}
