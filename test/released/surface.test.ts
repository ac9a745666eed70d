import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dataFile, kubemend, recorded, temporaryFolder } from "./support.ts";
import { describeSurface } from "./surface.ts";

const REQUIRED = " is required";

/** A JSON Schema as one line for each key, type and allowed value. `document` is what a `$ref` points into. */
function fields(schema, path, document = schema, followed = []): string[] {
  if (typeof schema !== "object") return [];
  const { $ref, type = [], properties = {}, required = [], items, additionalProperties } = schema;
  const under = (child, suffix = "") => fields(child, path + suffix, document, followed);
  const target = $ref
    ?.split("/")
    .slice(1)
    .reduce((parent, key) => parent[key], document);
  return [
    path,
    ...[type].flat().map((name) => `${path} may be of type ${name}`),
    ...(schema.enum ?? ("const" in schema ? [schema.const] : [])).map((value) => `${path} may be ${value}`),
    ...required.map((key) => `${path}.${key}${REQUIRED}`),
    ...Object.entries(properties).flatMap(([key, child]) => under(child, `.${key}`)),
    ...under(items, "[]"),
    ...under(additionalProperties, ".*"),
    ...["anyOf", "oneOf", "allOf"].flatMap((key) => schema[key] ?? []).flatMap((child) => under(child)),
    ...(target && !followed.includes($ref) ? fields(target, path, document, [...followed, $ref]) : []),
  ];
}

const contentOf = ({ content = {} } = {}, path, openapi) =>
  Object.entries(content).flatMap(([type, { schema = {} }]) => fields(schema, `${path} ${type} `, openapi));

const eachOperation = (openapi, lines) =>
  Object.entries(openapi.paths).flatMap(([path, operations]) =>
    Object.entries(operations).flatMap(([method, operation]) =>
      lines(operation, `${method.toUpperCase()} ${path}`),
    ),
  );

const requests = ({ openapi }) =>
  eachOperation(openapi, ({ parameters = [], requestBody }, route) => [
    route,
    ...parameters.flatMap(({ name, schema, required }) => [
      ...fields(schema, `${route}.${name}`, openapi),
      ...(required ? [`${route}.${name}${REQUIRED}`] : []),
    ]),
    ...contentOf(requestBody, route, openapi),
  ]);

const responses = ({ openapi }) => [
  ...contentOf(openapi.components.responses.Problem, "an error", openapi),
  ...eachOperation(openapi, (operation, route) =>
    Object.entries(operation.responses).flatMap(([status, response]) =>
      contentOf(response, `${route} ${status}`, openapi),
    ),
  ),
];

/** What kubemend gives: every line must stay. */
const OUTPUTS = {
  "commands and flags": ({ commands }) => commands,
  "roles of the routes": ({ access }) => access,
  "fields of the responses": responses,
  "metrics and labels": ({ metrics }) => metrics,
};

/** What kubemend takes: a key may cease to be required, and no released object may require one more. */
const INPUTS = {
  "routes and their requests": requests,
  "config keys": ({ config }) => fields(config, "config"),
  "playbooks and their settings": ({ settings }) =>
    Object.entries(settings).flatMap(([name, schema]) => fields(schema, name)),
  "Helm values": ({ values }) => fields(values, "values"),
};

test("all that the release offered to other programs is still there", async () => {
  const [released, today] = [recorded("surface.json.br"), await describeSurface()];
  for (const [part, linesOf] of Object.entries({ ...OUTPUTS, ...INPUTS })) {
    const [before, now] = [new Set(linesOf(released)), new Set(linesOf(today))];
    const isDemand = (line) => part in INPUTS && line.endsWith(REQUIRED);
    const parentOf = (line) => line.slice(0, line.lastIndexOf("."));
    const lost = [...before].filter((line) => !now.has(line) && !isDemand(line));
    const demanded = [...now].filter(
      (line) => isDemand(line) && !before.has(line) && before.has(parentOf(line)),
    );
    expect(before.size, part).toBeGreaterThan(0);
    expect.soft({ lost, demanded }, part).toEqual({ lost: [], demanded: [] });
  }
});

// The codes 0 and 1 of the commands that need a store or an export are in the tests of those.
test.each([
  ["config check config.yaml", 0],
  ["config check misspelt.yaml", 2],
  ["diagnose --no-such-flag", 2],
  ["diagnose", 3],
])("%s still exits with %i", async (line, code) => {
  const folder = temporaryFolder();
  for (const name of ["config.yaml", "runbook.yaml"]) copyFileSync(dataFile(name), join(folder, name));
  writeFileSync(join(folder, "misspelt.yaml"), "polcy: {}");
  const result = await kubemend(folder, line, { OPERATOR_TOKEN: "0123456789abcdef".repeat(4) });
  expect(result.code, result.stdout + result.stderr).toBe(code);
});
