import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";

const TEMPLATE = "infra/aws/template.yaml";
const PYTHON = join(process.env.KUBEMEND_LAB_PREFIX ?? "/opt/kubemend-lab", "bin", "python");
// conda-forge's launcher names a module that cfn-lint no longer has. This is the entry point that the package declares.
const CFN_LINT = ["-W", "ignore", "-c", "from cfnlint.runner import main; main()"];
const text = readFileSync(TEMPLATE, "utf8");
const { Globals, Parameters, Resources } = parse(text, { logLevel: "silent" });

function lint(template) {
  const env = {
    PATH: process.env.PATH,
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_ENDPOINT_URL: "http://127.0.0.1:1",
    AWS_EC2_METADATA_DISABLED: "true",
  };
  // A runtime's deprecation depends on the day, and would fail a tree that has not changed.
  const flags = ["--include-checks", "I", "--ignore-checks", "W2531", "E2531", "E2533"];
  return new Promise((done) =>
    execFile(PYTHON, [...CFN_LINT, ...flags], { env }, (error, stdout, stderr) =>
      done([error?.code ?? 0, stdout + stderr]),
    ).stdin.end(template),
  );
}

test("cfn-lint finds nothing in the template, and does find a mistake in a copy", async () => {
  const copies = [text.replace("VisibilityTimeout:", "Visibility:"), text.replace("Handler:", "Handlr:")];
  const [real, broken, brokenSam] = await Promise.all([text, ...copies].map(lint));
  expect(real).toEqual([0, ""]);
  expect(broken[1]).toContain("Visibility");
  expect(brokenSam[1]).toContain("Handlr");
});

test("each function names a handler that the bundle exports", async () => {
  const functions = Object.values(Resources).filter(({ Type }) => Type === "AWS::Serverless::Function");
  expect(functions).toHaveLength(3);
  for (const { Properties } of functions) {
    const [file, name] = Properties.Handler.split(".");
    const bundle = await import(resolve(TEMPLATE, "..", Globals.Function.CodeUri, `${file}.js`));
    expect(bundle[name]).toBeTypeOf("function");
  }
});

test("the worker's failures are reported one by one, and its messages stay hidden long enough", () => {
  const { Timeout, Events } = Resources.Worker.Properties;
  expect(Events.Jobs.Properties.FunctionResponseTypes).toEqual(["ReportBatchItemFailures"]);
  expect(Resources.Jobs.Properties.VisibilityTimeout).toBeGreaterThanOrEqual(6 * Timeout);
});

test("the worker may queue for itself, which Lambda would otherwise take for a runaway loop", () => {
  expect(Resources.Worker.Properties.RecursiveLoop).toBe("Allow");
});

test("the URL has room for a burst of alerts, and a throttled request raises an alarm", () => {
  expect(Parameters.HttpConcurrency.Default).toBeGreaterThanOrEqual(50);
  const alarms = Object.values(Resources).filter(({ Properties }) => Properties.MetricName === "Throttles");
  expect(alarms).toMatchObject([
    {
      Properties: {
        Dimensions: [{ Name: "FunctionName", Value: "Http" }],
        Threshold: 0,
        EvaluationPeriods: 1,
      },
    },
  ]);
});
