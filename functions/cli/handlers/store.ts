import { basename, resolve } from "node:path";
import { loadConfig } from "../../../shared/config/load.ts";
import type { Actor } from "../../../shared/domain/journal.ts";
import { count } from "../../../shared/domain/text.ts";
import * as copy from "../../../shared/store/setup/copy.ts";
import { EXIT } from "../../terminal/exit.ts";
import { print, printJson } from "../../terminal/output.ts";
import { pauseRepairs } from "../../worker/pauses.ts";

interface Options {
  config?: string;
  json?: boolean;
}

const actor = (command: string): Actor => ({ name: `kubemend store ${command}`, via: "command line" });

async function storeUrl({ config }: Options): Promise<string | undefined> {
  return (await loadConfig(config || undefined)).store.url?.reveal();
}

function report(copied: copy.Copied, { json }: Options, advice?: string): number {
  if (json) printJson(copied);
  else {
    print(
      `Copied ${count(copied.incidents, "incident")} and ${count(copied.signals, "signal")} to ${copied.to}.`,
    );
    print(`The journal's head is ${copied.head}.`);
    if (advice) print(advice);
  }
  return EXIT.ok;
}

export async function backup(file: string, options: Options): Promise<number> {
  return report(await copy.backUp(await storeUrl(options), resolve(file)), options);
}

export async function restore(file: string, options: Options): Promise<number> {
  // The backup knows nothing of what was repaired, approved or rejected since it was taken.
  const reason = `the store was restored from ${basename(file)}`;
  const copied = await copy.restore(resolve(file), await storeUrl(options), (tx) =>
    pauseRepairs(tx, { reason }, actor("restore")),
  );
  return report(
    copied,
    options,
    "Repairs are paused. Look at the open incidents, then run `kubemend resume`.",
  );
}

export async function move(file: string, options: Options): Promise<number> {
  // Two engines that do not see each other's budgets must never repair the same clusters.
  const reason = "this store was moved, and is no longer the one in use";
  const copied = await copy.move(resolve(file), await storeUrl(options), (tx) =>
    pauseRepairs(tx, { reason }, actor("move")),
  );
  return report(copied, options, `Repairs are paused in ${file}, in case it is started by mistake.`);
}
