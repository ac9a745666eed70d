#!/usr/bin/env node
import { finish } from "./commands/declare.ts";
import { program } from "./program.ts";

// A reader such as `head` may leave early. The command still cleans up, and gives its own exit code.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => {});
process.on("uncaughtException", (error) => finish(Promise.reject(error)));

await program.parseAsync();
