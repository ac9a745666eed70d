import { spawn } from "node:child_process";
import { once } from "node:events";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { DeleteMessageCommand, ReceiveMessageCommand } from "@aws-sdk/client-sqs";

// A stand-in for AWS Lambda, after its developer guide. It runs the real bundle, away from any node_modules.
// An instance takes one event at a time, and is frozen between events.

const BUNDLE = join(import.meta.dirname, "../../dist/lambda");
const RUNTIME = join(import.meta.dirname, "lambda-runtime.mjs");
const TIMEOUT_MS = 300_000;

/** A function URL's event, in payload format 2.0. */
export function urlEvent({ method, url, headers }, body) {
  const [rawPath, rawQueryString = ""] = url.split("?");
  const { cookie, ...rest } = headers;
  return {
    version: "2.0",
    rawPath,
    rawQueryString,
    headers: rest,
    cookies: cookie?.split("; "),
    requestContext: {
      domainName: headers.host ?? "localhost",
      timeEpoch: Date.now(),
      http: { method, path: rawPath, sourceIp: "127.0.0.1" },
    },
    ...(body.length > 0 && { body: Buffer.from(body).toString("base64") }),
    isBase64Encoded: body.length > 0,
  };
}

/** The three functions, with nothing that triggers them. */
export async function lambdaFunctions(env) {
  const folder = await mkdtemp(join(tmpdir(), "kubemend-lambda-"));
  await cp(BUNDLE, folder, { recursive: true });
  const idle = { http: [], worker: [], schedule: [] };
  const instances = [];
  const log = [];
  let stopped = false;

  function coldStart(name) {
    const argv = ["--pdeathsig=KILL", process.execPath, RUNTIME, join(folder, `${name}.js`)];
    const child = spawn("setpriv", argv, {
      cwd: folder,
      env: { PATH: process.env.PATH, HOME: folder, TMPDIR: folder, ...env },
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => log.push(text));
    const instance = {
      child,
      exited: once(child, "exit").then(() => [{ error: `${name} exited:\n${log.join("").slice(-2000)}` }]),
    };
    instances.push(instance);
    return instance;
  }

  return {
    log: () => log.join(""),
    async invoke(name, event) {
      if (stopped) throw new Error("The functions were stopped");
      const instance = idle[name].pop() ?? coldStart(name);
      instance.child.kill("SIGCONT");
      instance.child.send({ event, timeoutMs: TIMEOUT_MS }, () => {});
      const [{ result, error }] = await Promise.race([once(instance.child, "message"), instance.exited]);
      if (instance.child.kill("SIGSTOP")) idle[name].push(instance);
      if (error !== undefined) throw new Error(error);
      return result;
    },
    async stop() {
      stopped = true;
      for (const { child } of instances) child.kill("SIGKILL");
      await Promise.all(instances.map(({ exited }) => exited));
      await rm(folder, { recursive: true, force: true });
    },
  };
}

async function functionUrl({ invoke }, port) {
  const server = createServer(async (request, response) => {
    const answer = await invoke("http", urlEvent(request, await buffer(request))).catch((error) => ({
      statusCode: 502,
      body: error.message,
    }));
    response.writeHead(answer.statusCode, { ...answer.headers, "set-cookie": answer.cookies ?? [] });
    response.end(Buffer.from(answer.body, answer.isBase64Encoded ? "base64" : "utf8"));
  }).listen(port, "127.0.0.1");
  await once(server, "listening");
  return server;
}

/** One turn of an event source mapping that has ReportBatchItemFailures. */
async function deliverBatch({ invoke }, sqs, QueueUrl) {
  const ask = { QueueUrl, MaxNumberOfMessages: 10, WaitTimeSeconds: 1, VisibilityTimeout: TIMEOUT_MS / 1000 };
  const { Messages = [] } = await sqs.send(new ReceiveMessageCommand(ask));
  if (Messages.length === 0) return;
  const Records = Messages.map((message) => ({ messageId: message.MessageId, body: message.Body }));
  const { batchItemFailures } = await invoke("worker", { Records });
  for (const { MessageId, ReceiptHandle } of Messages) {
    if (batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === MessageId)) continue;
    await sqs.send(new DeleteMessageCommand({ QueueUrl, ReceiptHandle }));
  }
}

/**
 * The functions with their triggers: a URL, the queue, and a schedule unless `everyMs` is 0. `moto` is from
 * `startMoto`, and `env` holds the config.
 */
export async function startLambda({ moto, queueUrl, env, everyMs = 5000, port = 0 }) {
  const functions = await lambdaFunctions({ ...moto.env, ...env });
  const server = await functionUrl(functions, port);
  const stopping = new AbortController();
  const errors = [];

  async function repeat(pauseMs, task) {
    while (!stopping.signal.aborted) {
      await task().catch((error) => stopping.signal.aborted || errors.push(error.message));
      await sleep(pauseMs, undefined, { signal: stopping.signal }).catch(() => {});
    }
  }
  const triggers = [1, 2].map(() => repeat(10, () => deliverBatch(functions, moto.sqs, queueUrl)));
  if (everyMs > 0) triggers.push(repeat(everyMs, () => functions.invoke("schedule", {})));

  return {
    ...functions,
    url: `http://127.0.0.1:${server.address().port}`,
    /** Of invocations by the queue and the schedule. */
    errors,
    async stop() {
      stopping.abort();
      server.close().closeAllConnections();
      await functions.stop();
      await Promise.all(triggers);
    },
  };
}
