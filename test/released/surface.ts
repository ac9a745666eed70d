import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { program } from "../../functions/cli/program.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { startServer } from "../support/front-door.ts";
import { kubemend, root, temporaryFolder } from "./support.ts";

function commandLines(command, path = command.name()): string[] {
  const traits = ({ argChoices = [], envVar, variadic }) => [
    ...argChoices.map((choice) => `takes ${choice}`),
    ...(envVar ? [`reads ${envVar}`] : []),
    ...(variadic ? ["takes several"] : []),
  ];
  const describe = (name, required, notes) =>
    ["exists", ...(required ? [] : ["may be left out"]), ...notes].map((note) => `${path} ${name} ${note}`);
  return [
    path,
    ...command.registeredArguments.flatMap((argument, index) =>
      describe(`argument ${index + 1}`, argument.required, traits(argument)),
    ),
    ...command.options.flatMap((option) =>
      [option.short, option.long]
        .filter(Boolean)
        .flatMap((flag) =>
          describe(flag, option.mandatory, [
            option.required ? "needs a value" : "needs no value",
            ...traits(option),
          ]),
        ),
    ),
    ...command.commands.flatMap((child) =>
      [child.name(), ...child.aliases()].flatMap((name) => commandLines(child, `${path} ${name}`)),
    ),
  ];
}

/** Who gets past each route's check of the token. The requests are empty, so most then fail for that. */
async function accessLines(server, paths): Promise<string[]> {
  const lines = [];
  for (const [path, operations] of Object.entries(paths)) {
    for (const method of Object.keys(operations).map((name) => name.toUpperCase())) {
      for (const role of [null, "sender", "viewer", "operator"]) {
        const { status } = await server.call(method, path.replace(/\{\w+\}/g, "none"), { as: role });
        lines.push(
          `${method} ${path} ${[401, 403].includes(status) ? "refuses" : "admits"} ${role ?? "anyone"}`,
        );
      }
    }
  }
  return lines;
}

/** What this checkout offers to other programs. data/surface.json.br is what it gave at the release. */
export async function describeSurface() {
  // Two routes and one metric exist only with Slack, so a stand-in for it is configured.
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const server = await startServer({ chat: { slack: { ...slack.httpConfig, ...slack.socketConfig } } });
  onTestFinished(server.stop);
  await expect.poll(() => slack.sockets().open).toBe(1);

  const { metrics, playbooks } = server.runtime;
  const { json: openapi } = await server.call("GET", "/openapi.json");
  const chartFile = (name) => parse(readFileSync(join(root, "infra/helm/kubemend", name), "utf8"));
  return {
    commands: commandLines(program),
    // The OpenAPI document leaves out the console.
    access: await accessLines(server, { "/": { get: {} }, ...openapi.paths }),
    metrics: metrics
      .getMetricsAsArray()
      .filter(({ name }) => name.startsWith("kubemend_"))
      .flatMap(({ name, type, labelNames }) => [
        `${name} is a ${type}`,
        ...labelNames.map((label) => `${name} has the label ${label}`),
      ]),
    openapi,
    config: JSON.parse((await kubemend(temporaryFolder(), "config schema --json")).stdout),
    settings: Object.fromEntries(
      playbooks.map(({ name, settings }) => [
        name,
        z.toJSONSchema(settings, { io: "input", unrepresentable: "any" }),
      ]),
    ),
    values: chartFile("values.schema.json"),
  };
}
