import type { Command } from "commander";

export function addWait(_program: Command): void {}
