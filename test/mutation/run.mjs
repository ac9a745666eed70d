// `npm run test:mutants -- [PATTERN]`: breaks the guards, the gate and undo in one place at a time, and requires a test to fail.
import { readFileSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";
import { startVitest } from "vitest/node";
import { parse } from "yaml";
import { instrument } from "./instrument.mjs";

const MUTATED = /worker\/(guards\/.*|incidents\/(gate|rollback)|repair\/(undo|clearance))\.ts$/;
const TESTS = ["limits", "half-done", "guards", "decisions", "proof"];

const root = join(import.meta.dirname, "../..");
const harness = join(import.meta.dirname, "harness.mjs");
const folder = join(root, ".kubemend/mutation");
const mutants = [];

await build({
  stdin: {
    contents: `${TESTS.map((name) => `import "../unit/engine/${name}.test.ts";`).join("")} export * from "./harness.mjs";`,
    resolveDir: import.meta.dirname,
  },
  outfile: join(folder, "tests.mjs"),
  ...{ bundle: true, format: "esm", platform: "node", packages: "external" },
  plugins: [
    {
      name: "mutants",
      setup({ onResolve, onLoad }) {
        onResolve({ filter: /^vitest$/ }, ({ importer }) =>
          importer === harness ? undefined : { path: harness },
        );
        onLoad({ filter: MUTATED }, ({ path }) => ({
          contents: instrument(
            relative(join(root, "functions/worker"), path),
            readFileSync(path, "utf8"),
            mutants,
          ),
          loader: "ts",
        }));
      },
    },
  ],
});

const equivalent = parse(readFileSync(join(import.meta.dirname, "equivalent.yaml"), "utf8")) ?? {};
const stale = Object.keys(equivalent).filter((name) => !mutants.some((mutant) => mutant.name === name));
if (stale.length > 0)
  throw new Error(`equivalent.yaml lists mutants that do not exist:\n${stale.join("\n")}`);
const chosen = mutants
  .map((mutant, id) => ({ ...mutant, id }))
  .filter(({ name }) => !(name in equivalent) && new RegExp(process.argv[2] ?? "").test(name));
console.log(
  `${mutants.length} mutants, of which ${Object.keys(equivalent).length} are equivalent. Trying ${chosen.length}.`,
);

writeFileSync(
  join(folder, "mutants.test.mjs"),
  `import { expect, test } from "vitest";
   import { survivorsAmong } from "./tests.mjs";
   test("no mutant survives", async () => expect((await survivorsAmong(${JSON.stringify(chosen)})).length).toBe(0), 0);`,
);
await startVitest("test", [], {
  root: folder,
  config: false,
  watch: false,
  server: { deps: { external: [/\/tests\.mjs$/] } },
});
