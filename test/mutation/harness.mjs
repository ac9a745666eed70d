// Stands in for vitest's `test` in the bundle that run.mjs makes, so that tests can be run again for each mutant.
import { format } from "node:util";

export { expect } from "vitest";

const tests = [];
let cleanUps = [];
export const onTestFinished = (cleanUp) => cleanUps.push(cleanUp);
export const test = (name, run) => tests.push({ name, run, reaches: new Map() });
test.each = (rows) => (name, run) => {
  for (const row of rows.map((one) => (Array.isArray(one) ? one : [one])))
    test(format(name, row[0]), () => run(...row));
};

/** A mutant that makes the engine spin is stopped by the count of its passes, not by the clock. */
const mostPasses = (usual) => 100 + 20 * usual;

async function failureOf(one, active) {
  let passes = 0;
  globalThis.mutant = (id) => {
    if (active === undefined) one.reaches.set(id, (one.reaches.get(id) ?? 0) + 1);
    if (id === active && ++passes > mostPasses(one.reaches.get(id))) throw new Error("It never ends");
    return id === active;
  };
  cleanUps = [];
  const failures = [];
  for (const step of [() => one.run(), () => Promise.all(cleanUps.map((cleanUp) => cleanUp()))])
    await Promise.resolve()
      .then(step)
      .catch((error) => failures.push(error));
  return failures[0];
}

/** The mutants that no test fails on. Each is tried with the tests that reach it. */
export async function survivorsAmong(mutants) {
  for (const one of tests) {
    const before = process.cpuUsage();
    const failure = await failureOf(one);
    one.cost = process.cpuUsage(before).user;
    if (failure) throw new Error(`"${one.name}" fails with no mutant`, { cause: failure });
  }
  const survivors = [];
  let order = tests.toSorted((a, b) => a.cost - b.cost);
  for (const mutant of mutants) {
    let killer;
    for (const one of order.filter(({ reaches }) => reaches.has(mutant.id))) {
      if (await failureOf(one, mutant.id)) killer = one;
      if (killer) break;
    }
    // Mutants that are neighbours tend to fall to the same test.
    if (killer) order = [killer, ...order.filter((one) => one !== killer)];
    else survivors.push(mutant);
    process.stdout.write(killer ? "." : `\nSURVIVED, line ${mutant.line} of ${mutant.name}\n`);
  }
  return survivors;
}
