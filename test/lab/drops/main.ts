import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { sandbox } from "../harness/sandbox.ts";
import { dice } from "./dice.ts";
import { byCommand, inProcess } from "./tracer.ts";
import { type Result, runCase } from "./trial.ts";
import { CNIS, startWorld } from "./world.ts";

const LEAST_SHARE = 0.97;

function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It needs a whole number.");
  return Number(text);
}

function caseIds(text: string): string[] {
  const ids = text.split(",");
  if (!ids.every((id) => /^[dw][1-9]\d*$/.test(id)))
    throw new InvalidArgumentError("It needs ids such as d7,w2.");
  return ids;
}

const options = new Command("npm run drops --")
  .requiredOption("--seed <text>", "the same seed makes the same cases")
  .option("--drops <count>", "broken flows", wholeNumber, 200)
  .option("--working <count>", "working flows, with the same decoys", wholeNumber, 50)
  .option("--only <ids>", "only these cases, such as d7,w2", caseIds)
  .addOption(new Option("--cni <name>", "by default the seed chooses").choices(Object.keys(CNIS)))
  .option("--minutes <count>", "start no case after this long, and score those that ran", wholeNumber)
  .option("--cli", "run the built command for each case, which starts its own probe pods")
  .option("--dry", "make and check each case, and trace nothing")
  .parse()
  .opts();

/** Spread evenly, so that a run that is cut short has both. */
function allIds(): string[] {
  const spread = (kind: string, length: number) =>
    Array.from({ length }, (_, at) => ({ id: `${kind}${at + 1}`, at: (at + 1) / length }));
  const both = [...spread("d", options.drops), ...spread("w", options.working)];
  return both.sort((a, b) => a.at - b.at).map(({ id }) => id);
}

function describe({ id, mechanism, outcome, mistakes, command, injected, decoys, said }: Result): string {
  const head = `${(options.dry && outcome === "right" ? "made" : outcome).padEnd(5)} ${id} ${mechanism}`;
  if (outcome === "right") return head;
  const { result, drop, hops } = (said ?? {}) as Record<string, unknown>;
  return [
    `${head}: ${mistakes.join("; ")}`,
    command,
    ...injected.map((line) => `injected ${line}`),
    ...decoys.map((line) => `beside it ${line}`),
    ...(said ? [`said ${JSON.stringify(drop ? { result, drop } : { result, hops })}`] : []),
  ].join("\n      ");
}

function tally(results: Result[]): string {
  return `${results.filter(({ outcome }) => outcome === "right").length} of ${results.length}`;
}

const deadline = Date.now() + (options.minutes ?? Infinity) * 60_000;
const { seed } = options;
const cni = options.cni ?? dice(`${seed} cni`).pick(Object.keys(CNIS));
const world = await startWorld(dice(`${seed} world`), cni);
const trace = options.dry ? undefined : await (options.cli ? byCommand : inProcess)(world.lab);
const ids = options.only ?? allIds();
const results: Result[] = [];
const startedAt = Date.now();
for (const id of ids) {
  if (Date.now() > deadline) break;
  const before = Date.now();
  const result = { ...(await runCase(world, seed, id, trace)), tookMs: Date.now() - before };
  results.push(result);
  console.log(describe(result));
  appendFileSync(join(sandbox.logs, "results.jsonl"), `${JSON.stringify(result)}\n`);
}
await world.lab.stop();

const scored = results.filter(({ outcome }) => outcome !== "void");
const [drops, working] = ["d", "w"].map((kind) => scored.filter(({ id }) => id.startsWith(kind)));
console.log();
for (const mechanism of new Set(drops.map((one) => one.mechanism).sort())) {
  console.log(`${mechanism.padEnd(12)} ${tally(drops.filter((one) => one.mechanism === mechanism))}`);
}
console.log(
  `Seed ${seed}, ${cni}: ${tally(drops)} drops and ${tally(working)} working flows ${options.dry ? "were made, and none was traced" : "are right"}.`,
  `Void: ${results.length - scored.length}. Not run: ${ids.length - results.length}.`,
  `The cases took ${Math.round((Date.now() - startedAt) / 1000)} s.`,
);
const missed = (some: Result[]) => some.filter(({ outcome }) => outcome === "miss").length;
const enough = drops.length - missed(drops) >= LEAST_SHARE * drops.length && missed(working) === 0;
process.exit(enough && scored.length === ids.length ? 0 : 1);
