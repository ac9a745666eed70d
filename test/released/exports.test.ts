import { copyFileSync, cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dataFile, node, root, temporaryFolder } from "./support.ts";

const TSC = join(root, "node_modules/.bin/tsc");

test("a program written against the release type-checks against today's declarations, and runs", async () => {
  const folder = temporaryFolder();
  const installed = join(folder, "node_modules/kubemend");
  mkdirSync(installed, { recursive: true });
  copyFileSync(join(root, "package.json"), join(installed, "package.json"));
  for (const name of ["dist/index.js", "dist/chunks"])
    cpSync(join(root, name), join(installed, name), { recursive: true });
  symlinkSync(join(root, "node_modules"), join(installed, "node_modules"));
  symlinkSync(join(root, "node_modules/@types"), join(folder, "node_modules/@types"));
  const declare = ["-p", join(root, "tsconfig.types.json"), "--outDir", join(installed, "dist/types")];
  expect(await node(folder, [TSC, ...declare, "--noCheck"])).toMatchObject({ code: 0, stdout: "" });

  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  copyFileSync(dataFile("program.ts"), join(folder, "program.ts"));
  const check = "--strict --module nodenext --target es2023 --types node --skipLibCheck program.ts";
  expect(await node(folder, [TSC, ...check.split(" ")])).toMatchObject({ code: 0, stdout: "" });
  expect(await node(folder, ["program.js"])).toEqual({ code: 0, stdout: "passed\n", stderr: "" });
});
