// The real server, console, chat handler and executable, over a simulated cluster in which a Job never ends.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { chatHandler } from "../../../functions/chatops/handler.ts";
import { kubemend, temporaryFolder } from "../../released/support.ts";
import { startServer } from "../../support/front-door.ts";

const RUNBOOK = `
name: mend
title: The node needs care
alert: { name: Care }
preconditions: [node: { condition: Ready, status: "True" }]
actions: [cordon: {}, runJob: { namespace: default, image: tools, command: [mend] }, uncordon: {}]
check: [node: { condition: Ready, status: "True" }]
risk: safe`;

async function halfWay() {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "mend.yaml"), RUNBOOK);
  const server = await startServer({ policy: { mode: "auto" }, runbooks: [join(folder, "mend.yaml")] });
  onTestFinished(server.stop);
  const body = { target: { name: "n2" }, playbook: "mend" };
  const { id } = await server.until(
    (await server.call("POST", "/api/v1/incidents", { body })).json.id,
    "deferred",
  );
  const actor = { name: "U1", via: "chat" };
  return {
    ...server,
    id,
    cli: (line) => kubemend(folder, line, { KUBEMEND_URL: server.url, KUBEMEND_TOKEN: "operator-token" }),
    chat: (line) => chatHandler(server.runtime).command(line, { name: "U1", reader: actor, operator: actor }),
  };
}

async function inConsole({ call, id, url }) {
  const form = (path, fields, headers = {}) =>
    call("POST", path, {
      as: "",
      body: new URLSearchParams(fields).toString(),
      headers: { origin: url, "content-type": "application/x-www-form-urlencoded", ...headers },
    });
  const cookie = (await form("/sign-in", { token: "operator-token" })).headers
    .get("set-cookie")
    .split(";")[0];
  const { text } = await call("GET", `/incidents/${id}`, { as: "", headers: { cookie } });
  expect(text).toContain(`action="/incidents/${id}/cancel"`);
  await form(
    `/incidents/${id}/cancel`,
    { reason: "later", formToken: /name="formToken" value="([^"]+)"/.exec(text)[1] },
    { cookie },
  );
}

test.each([
  [
    "the CLI",
    async ({ cli, id }) => expect(await cli(`cancel ${id} --reason later --wait`)).toMatchObject({ code: 0 }),
  ],
  [
    "the API",
    ({ call, id }) => call("POST", `/api/v1/incidents/${id}/cancel`, { body: { reason: "later" } }),
  ],
  ["the console", inConsole],
  ["chat", ({ chat, id }) => chat(`cancel ${id} --reason later`)],
])("a running plan is cancelled from %s, with a reason", async (_, cancel) => {
  const server = await halfWay();
  await cancel(server);
  expect((await server.until(server.id, "undone")).summary).toMatch(/^Cancelled by .* later\./);
  const writes = server.clusters[0].kube.writes.map((write) => write.split("/")[0]);
  expect(writes).toEqual(["patch nodes", "create jobs", "delete jobs", "patch nodes"]);
});

test("every surface lists what is left in the cluster, and only an operator may cancel", async () => {
  const { cli, call, chat, id } = await halfWay();
  const texts = [
    (await cli("status")).stdout,
    (await call("GET", "/status")).text,
    JSON.stringify(await chat("status")),
  ];
  for (const text of texts) expect(text).toMatch(/The cordon on n2.*Job default\/kubemend-/s);
  expect((await chat(`incidents ${id}`)).buttons.map(({ label }) => label)).toEqual(["Cancel the plan"]);
  expect((await call("POST", `/api/v1/incidents/${id}/cancel`, { as: "viewer" })).status).toBe(403);
});
