import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Small sizes and one pair: enough to see that a row runs, and no figure to quote. */
export const quick = process.argv.includes("--quick");

export const PAIRS = quick ? 1 : 5;

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

export const median = (values) => percentile(values, 0.5);

export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Measures both in turn, swapping which goes first. The figure is the median of the pairs' ratios. */
export async function compare(ours, baseline) {
  const pairs = [];
  for (let pair = 0; pair < PAIRS; pair++) {
    const first = await (pair % 2 === 0 ? baseline : ours)();
    const second = await (pair % 2 === 0 ? ours : baseline)();
    pairs.push(pair % 2 === 0 ? [second, first] : [first, second]);
  }
  const ratios = pairs.map(([a, b]) => a / b);
  return {
    ours: median(pairs.map(([a]) => a)),
    baseline: median(pairs.map(([, b]) => b)),
    figure: median(ratios),
    range: [Math.min(...ratios), Math.max(...ratios)],
  };
}

/** Of the process and its finished children, in clock ticks. */
function processorTime(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
}

/** Waits out the work that a server does after it has answered, so that none of it falls into the next run. */
export async function untilIdle(pid) {
  for (let before = -Infinity; processorTime(pid) - before > 3; await sleep(300)) before = processorTime(pid);
}
