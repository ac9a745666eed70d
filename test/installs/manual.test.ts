import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { faults } from "./faults.ts";
import { profiles } from "./profiles/index.ts";

const rows = readFileSync(new URL("../../docs/installs.md", import.meta.url), "utf8")
  .split("\n")
  .filter((line) => line.startsWith("| "))
  .slice(2)
  .map((line) => line.slice(2, -2).split(" | "));

const causesIn = (cell: string) => [...cell.matchAll(/`([^`]+)`/g)].map(([, cause]) => cause).sort();
const causesOf = (some) =>
  [...new Set(some.map(({ name, cause }) => (typeof cause === "string" ? cause : name)))].sort();

test("the manual has a row for each profile", () => {
  expect(rows.map(([name]) => name)).toEqual(profiles.map(({ name }) => name));
});

test.each(profiles)("the row of $name says what its tests show", (install) => {
  const [, checked, unchecked] = rows.find(([name]) => name === install.name);
  const tested = faults.filter(({ whyNot }) => !whyNot?.(install));
  expect(causesIn(checked)).toEqual(causesOf(faults).filter((cause) => !causesOf(tested).includes(cause)));
  expect(causesIn(unchecked)).toEqual(causesOf(tested.filter(({ whyUnsure }) => whyUnsure?.(install))));
});
