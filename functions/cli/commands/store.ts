import type { Command } from "commander";
import { configOption, finish, jsonOption } from "./declare.ts";

const COMMANDS = [
  ["backup", "copy the store, which may be in use, to a new file"],
  ["restore", "fill the config's empty store from a backup; repairs start paused"],
  ["move", "fill the config's empty store from the SQLite file of a stopped kubemend"],
] as const;

export function addStore(program: Command): void {
  const group = program.command("store").description("back up, restore or move the store");
  for (const [name, description] of COMMANDS) {
    group
      .command(`${name} <file>`)
      .description(description)
      .addOption(configOption())
      .addOption(jsonOption())
      .action((file, options) =>
        finish(import("../handlers/store.ts").then((run) => run[name](file, options))),
      );
  }
}
