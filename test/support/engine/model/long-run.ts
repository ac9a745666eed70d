// `npm run test:model -- [SCHEDULES] [SEED]`
import fc from "fast-check";
import { play } from "./play.ts";
import { schedule } from "./schedules.ts";

const [numRuns = 100_000, seed = Date.now() % 1e9] = process.argv.slice(2).map(Number);
const totals = { schedules: 0, calm: 0, writes: 0 };
const report = () =>
  console.log(
    `seed ${seed}, ${Math.round(process.cpuUsage().user / 1e6)} s of CPU: ${JSON.stringify(totals)}`,
  );

await fc.assert(
  fc.asyncProperty(schedule, async (one) => {
    const { writes, endings } = await play(one);
    totals.writes += writes.length;
    totals.calm += one.calm ? 1 : 0;
    for (const status of endings) totals[status] = (totals[status] ?? 0) + 1;
    if (++totals.schedules % 5000 === 0) report();
  }),
  { numRuns, seed },
);
report();
console.log(`${numRuns} schedules broke no invariant.`);
