import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { configJsonSchema } from "../../../shared/config/json-schema.ts";

const read = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), "utf8");

test("infra/config.schema.json is current", () => {
  const how =
    "Run: npm run build && node dist/kubemend.js config schema > infra/config.schema.json && npx biome format --write infra";
  expect(JSON.parse(read("infra/config.schema.json")), how).toEqual(
    JSON.parse(JSON.stringify(configJsonSchema())),
  );
});
