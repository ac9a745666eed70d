import { setMaxListeners } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sandbox } from "../harness/sandbox.ts";
import { type Chosen, chooseCases } from "./choose.ts";
import { caseLine, matrix, score } from "./print.ts";
import { type Result, runCase } from "./trial.ts";

// run.sh sets these. Without it, as in CI, a small sample is diagnosed and repaired.
const {
  MATRIX_ONLY = "",
  MATRIX_SAMPLE = "4",
  MATRIX_SEED = "3",
  MATRIX_JOBS = "1",
  MATRIX_REPAIR = ".",
} = process.env;

const print = (text: string) => process.stdout.write(`${text}\n`);

function countFrom(option: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${option} needs a whole number above zero, not "${text}"`);
  return Number(text);
}

async function runArea({ name, area, cases }: Chosen, results: Result[]) {
  const world = await area.start();
  // Each case's server listens for the end of the lab.
  setMaxListeners(0, world.lab.signal);
  for (const trial of cases) {
    const id = `${name}/${trial.name}`;
    const result = await runCase(
      id,
      area,
      trial,
      world,
      MATRIX_REPAIR !== "" && new RegExp(MATRIX_REPAIR).test(id),
    );
    results.push(result);
    print(caseLine(result));
  }
  await world.stop?.();
  await world.lab.stop();
}

test("the injected cause comes first, and no wrong repair is offered", { timeout: 7_200_000 }, async () => {
  const sample = MATRIX_SAMPLE === "all" ? undefined : countFrom("sample", MATRIX_SAMPLE);
  const waiting = chooseCases({ only: new RegExp(MATRIX_ONLY), sample, seed: MATRIX_SEED });
  expect(waiting.length, `No "area/case" matches ${MATRIX_ONLY}`).toBeGreaterThan(0);

  const results: Result[] = [];
  const unfinished: string[] = [];
  async function work() {
    for (let next = waiting.shift(); next; next = waiting.shift()) {
      await runArea(next, results).catch((error) => unfinished.push(`${next.name}: ${error.message}`));
    }
  }
  await Promise.all(Array.from({ length: countFrom("jobs", MATRIX_JOBS) }, work));
  if (results.length > 0) print(`\n${matrix(results)}\n`);
  writeFileSync(join(sandbox.logs, "results.json"), JSON.stringify(results, null, 2));

  expect(unfinished).toEqual([]);
  expect(score(results).wrongRepairs).toBe(0);
  expect(score(results).share).toBeGreaterThanOrEqual(0.95);
  expect(results.filter(({ right, trouble }) => right && trouble).map(caseLine)).toEqual([]);
});
