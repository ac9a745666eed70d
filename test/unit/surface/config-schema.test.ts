import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { z } from "zod";
import { loadPlaybooks } from "../../../functions/hosts/playbooks.ts";
import { configJsonSchema } from "../../../shared/config/json-schema.ts";

const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");

test("infra/config.schema.json is current", () => {
  const how =
    "Run: npm run build && node dist/kubemend.js config schema > infra/config.schema.json && npx biome format --write infra";
  expect(JSON.parse(read("infra/config.schema.json")), how).toEqual(
    JSON.parse(JSON.stringify(configJsonSchema())),
  );
});

function keysIn(schema) {
  if (typeof schema !== "object" || schema === null) return [];
  return [...Object.keys(schema.properties ?? {}), ...Object.values(schema).flatMap(keysIn)];
}

test("docs/configuration.md names every key, and each playbook's own settings", async () => {
  const page = read("docs/configuration.md");
  const codeWords = (text) => [...text.matchAll(/`([^`\n]+)`/g)].flatMap(([, code]) => code.split(/[^\w-]+/));
  expect([...new Set(keysIn(configJsonSchema()))].filter((key) => !codeWords(page).includes(key))).toEqual(
    [],
  );

  const undocumented = (await loadPlaybooks({ runbooks: [] })).flatMap(({ name, settings }) => {
    const row = codeWords(page.split("\n").find((line) => line.startsWith(`| \`${name}\``)) ?? "");
    const keys = keysIn(z.toJSONSchema(settings, { io: "input", unrepresentable: "any" }));
    return keys.filter((key) => !row.includes(key)).map((key) => `${name}.${key}`);
  });
  expect(undocumented).toEqual([]);
});
