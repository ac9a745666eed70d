import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";

function lint(file, source) {
  const root = mkdtempSync(join(tmpdir(), "kubemend-imports-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  for (const folder of ["functions", "queues", "shared", dirname(file)])
    mkdirSync(join(root, folder), { recursive: true });
  writeFileSync(join(root, file), source);
  return spawnSync(process.execPath, ["scripts/lint-imports.mjs", root], { encoding: "utf8" });
}

test.each([
  [
    "a type import the wrong way",
    "functions/worker/a.ts",
    'import type { A } from "../hosts/a.ts";',
    "does not let",
  ],
  [
    "a child folder that imports its parent back",
    "functions/console/pages/a.tsx",
    'export * from "../a.ts";',
    "does not let",
  ],
  ["a late import", "shared/store/a.ts", 'await import("../../functions/api/a.ts");', "does not let"],
  ["an inline type import", "queues/a.ts", 'type A = import("./b.ts").A;', "as a statement"],
  ["a computed import", "queues/a.ts", "await import(`../functions/a.ts`);", "as a statement"],
  ["a plain script", "queues/a.mjs", 'import "../functions/a.ts";', "does not let"],
  [
    "a fault that imports another",
    "functions/playbooks/faults/node/a.ts",
    'import "./b.ts";',
    "no fault imports another",
  ],
  ["a playbook that reads a file", "functions/playbooks/lib/a.ts", 'import "node:fs";', "pure"],
  ["a folder with no rule", "functions/new/a.ts", "", "give its folder a row"],
])("the linter refuses %s", (_, file, source, message) => {
  expect(lint(file, source)).toMatchObject({ status: 1, stderr: expect.stringContaining(message) });
});

test("the linter accepts an import that the table allows", () => {
  expect(lint("functions/worker/a.ts", 'import "../../shared/store/a.ts";')).toMatchObject({
    status: 0,
    stderr: "",
  });
});
