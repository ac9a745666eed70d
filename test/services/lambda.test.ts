import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { lambdaFunctions, startLambda, urlEvent } from "../stand-ins/lambda.ts";
import { startSlack } from "../stand-ins/slack.ts";
import { clientOf, deadKubeconfig, TOKEN } from "./servers/kubemend.ts";
import { startMoto } from "./servers/moto.ts";
import { startPostgres } from "./servers/postgres.ts";

// The bundled handlers, with real PostgreSQL, on stand-ins for Lambda, SQS and the secrets extension.

const [postgres, moto] = await Promise.all([startPostgres(), startMoto()]);
afterAll(() => Promise.all([postgres.stop(), moto.stop()]));

async function startSecretsExtension(secrets, sessionToken) {
  let ready = false;
  const server = createServer(({ url, headers }, response) => {
    const { pathname, searchParams } = new URL(url, "http://localhost");
    const SecretString =
      pathname === "/secretsmanager/get" ? secrets[searchParams.get("secretId")] : undefined;
    if (!ready) response.writeHead(400).end("not ready to serve traffic, please wait");
    else if (headers["x-aws-parameters-secrets-token"] !== sessionToken) response.writeHead(401).end();
    else if (SecretString === undefined) response.writeHead(400).end("ResourceNotFoundException");
    else response.end(JSON.stringify({ SecretString }));
    ready = true;
  }).listen(0, "localhost");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return {
    PARAMETERS_SECRETS_EXTENSION_HTTP_PORT: String(server.address().port),
    AWS_SESSION_TOKEN: sessionToken,
  };
}

async function deploy({ everyMs = 0, ...settings } = {}) {
  const queueUrl = await moto.newQueue();
  const config = {
    store: { url: await postgres.newDatabase() },
    queue: { url: "${KUBEMEND_QUEUE_URL}" },
    patrol: false,
    clusters: [{ name: "prod", kubeconfig: "prod.kubeconfig" }],
    tokens: [{ name: "tests", role: "operator", token: TOKEN }],
    ...settings,
  };
  const secrets = {
    "kubemend/config": JSON.stringify(config),
    "kubemend/files": JSON.stringify({ "prod.kubeconfig": await deadKubeconfig() }),
  };
  const env = {
    ...(await startSecretsExtension(secrets, "dummy-session")),
    KUBEMEND_CONFIG_SECRET: "kubemend/config",
    KUBEMEND_FILES_SECRET: "kubemend/files",
    KUBEMEND_QUEUE_URL: queueUrl,
  };
  const lambda = await startLambda({ moto, queueUrl, env, everyMs });
  onTestFinished(() => lambda.stop());
  return { ...lambda, ...clientOf(lambda.url) };
}

const findingsOf = async (lambda) => (await lambda.all("incidents"))[0]?.findings.length;

test("an alert to the function URL is diagnosed through the queue alone", async () => {
  const lambda = await deploy();
  expect(await lambda.alert()).toBe(202);
  await expect.poll(() => findingsOf(lambda), { interval: 200 }).toBeGreaterThan(0);

  // That the API server's address was tried shows that the kubeconfig came out of its secret.
  expect(JSON.stringify(await lambda.all("incidents"))).toMatch(/127\.0\.0\.1:\d+/);
  expect(await lambda.get("audit/verify")).toMatchObject({ ok: true, incidents: 1 });
  expect((await fetch(`${lambda.url}/webhooks/alertmanager`, { method: "POST" })).status).toBe(401);
  expect(lambda.errors).toEqual([]);
});

test("a cold instance acknowledges Slack without the engine, and a worker then carries the command out", async () => {
  const slack = await startSlack();
  onTestFinished(slack.stop);
  const lambda = await deploy({ chat: { slack: { ...slack.httpConfig, operators: ["U0ALL"] } } });
  function deliver(request, options) {
    const [path, init] = slack.signed(request, options);
    return fetch(lambda.url + path, init);
  }
  const pause = slack.command("pause", "U0ALL");
  expect((await deliver(pause, { secret: "another" })).status).toBe(401);
  expect(await (await deliver(pause)).json()).toMatchObject({ text: "Working on it…" });
  await expect
    .poll(() => pause.later, { interval: 200 })
    .toMatchObject([{ text: expect.stringMatching(/pause/i) }]);
  expect((await lambda.get("status")).pauses).toHaveLength(1);
  expect(lambda.errors).toEqual([]);
});

test("the schedule queues work that no message asked for, such as retention", async () => {
  const lambda = await deploy({ everyMs: 60_000 });
  const metrics = async () => (await fetch(`${lambda.url}/metrics`)).text();
  await expect.poll(metrics, { interval: 200 }).toMatch(/^kubemend_store_size_bytes \d/m);
  expect(lambda.errors).toEqual([]);
});

test("only a batch's failed messages go back, and intake sheds load while the store is down", async () => {
  const lambda = await deploy();
  const job = JSON.stringify({ kind: "place", id: "prod" });
  const batch = (...bodies) => ({ Records: bodies.map((body, index) => ({ messageId: `m${index}`, body })) });
  expect(await lambda.invoke("worker", batch(job, "not JSON", job, "{}"))).toEqual({
    batchItemFailures: [{ itemIdentifier: "m1" }, { itemIdentifier: "m3" }],
  });

  await postgres.crash();
  expect(await lambda.invoke("worker", batch(job))).toEqual({
    batchItemFailures: [{ itemIdentifier: "m0" }],
  });
  expect(await lambda.alert()).toBe(503);
  await postgres.resume();
  expect(await lambda.alert()).toBe(202);
});

test.for([
  [{}, "set KUBEMEND_CONFIG_SECRET"],
  [{ KUBEMEND_CONFIG_TEXT: "patrol: false" }, "on Lambda, store.url must be a postgres:// URL"],
])("a config that cannot work on Lambda is named in the log: %j", async ([env, message]) => {
  const functions = await lambdaFunctions({ ...moto.env, ...env });
  onTestFinished(() => functions.stop());
  const answer = await functions.invoke(
    "http",
    urlEvent({ method: "GET", url: "/healthz", headers: {} }, ""),
  );
  expect(answer.statusCode).toBe(503);
  await expect.poll(functions.log).toContain(message);
});
