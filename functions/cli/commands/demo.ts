import type { Command } from "commander";
import { finish, jsonOption } from "./declare.ts";

export function addDemo(program: Command): void {
  program
    .command("demo")
    .description("show each core fault from signal to proof, on simulated clusters")
    .option("--serve", "keep the console open afterwards, with one repair left to approve")
    .option("--listen <address>", "where the console listens", "127.0.0.1:9750")
    .addOption(jsonOption())
    .action((options) => finish(import("../../demo/demo.ts").then(({ demo }) => demo(options))));
}
