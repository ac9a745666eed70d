import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, afterEach, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { slackApi } from "../../../functions/chatops/slack/web-api.ts";
import { readSecret } from "../../../functions/hosts/lambda/secrets.ts";
import { sqsQueue } from "../../../queues/sqs.ts";
import { sqsSender } from "../../../queues/sqs-sender.ts";
import { connectCluster } from "../../../shared/clients/fleet/fleet.ts";
import { poster } from "../../../shared/clients/post.ts";
import { vmwareClients } from "../../../shared/clients/vmware/clients.ts";
import { ClusterConfig } from "../../../shared/config/cluster.ts";
import { Config } from "../../../shared/config/schema.ts";
import { Failure, reasonOf } from "../../../shared/domain/failure.ts";
import { jsonLog } from "../../../shared/json-log.ts";
import { silentLog } from "../../../shared/log.ts";
import { kubeconfigFor } from "../../stand-ins/api-server.ts";
import { localServer } from "../../stand-ins/local-server.ts";

const folder = mkdtempSync(join(tmpdir(), "kubemend-echo-"));
afterAll(() => rmSync(folder, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

// It is short, and has the shape of no token.
const SECRET = "plumjamjar";
const json = (status, body) => [status, JSON.stringify(body), { "content-type": "application/json" }];
const vmware = (key, config) => vmwareClients(Config.parse({ [key]: [config] }))[key][0];

const sqs = (open) => ({
  refuse: (said) => json(400, { __type: "com.amazonaws.sqs#InvalidSecurity", message: said }),
  call(url) {
    vi.stubEnv("AWS_ACCESS_KEY_ID", "dummy")
      .stubEnv("AWS_SECRET_ACCESS_KEY", "dummy")
      .stubEnv("AWS_SESSION_TOKEN", SECRET);
    const { queue } = Config.parse({
      store: { url: "postgres://db.test/k" },
      queue: { url: `${url}/1/jobs`, region: "eu-west-1" },
    });
    return open(queue, silentLog).send({ kind: "place", id: "prod" });
  },
});

const CLIENTS = {
  "the API server": {
    refuse: (said) => [502, said],
    call(server) {
      const kubeconfig = join(folder, "kubeconfig");
      writeFileSync(kubeconfig, JSON.stringify(kubeconfigFor({ server }, { token: SECRET })));
      const { kube } = connectCluster(ClusterConfig.parse({ name: "prod", kubeconfig }));
      return kube.list({ groups: [""], plural: "nodes" }, z.unknown());
    },
  },
  vCenter: {
    refuse: (said) => [
      500,
      `<Envelope><Body><Fault><faultstring>${said}</faultstring></Fault></Body></Envelope>`,
    ],
    call: (url) => vmware("vcenters", { url, username: "u", password: SECRET }).visit(async () => {}),
  },
  NSX: {
    refuse: (said) => json(403, { error_message: said }),
    call: (url) => vmware("nsxManagers", { url, username: "u", password: SECRET }).alarms(),
  },
  "Cloud Director": {
    refuse: (said, { method }) =>
      method === "POST" ? json(200, { access_token: SECRET }) : [403, `<Error message="${said}"/>`],
    call: (url) => vmware("cloudDirectors", { url, org: "acme", apiToken: "another" }).check(),
  },
  Slack: {
    refuse: (said) => json(200, { ok: false, error: said }),
    call(url) {
      const slack = { apiUrl: `${url}/`, botToken: SECRET, signingSecret: "another", channel: "C0123" };
      return slackApi(Config.parse({ chat: { slack } }).chat.slack).identity();
    },
  },
  "a webhook with its key in the path": {
    refuse: (said) => [400, said],
    call: (url) => poster("it")(`${url}/hooks/${SECRET}`, "{}"),
  },
  "a webhook with its key in the query": {
    refuse: (said) => [401, said],
    call: (url) => poster("it")(`${url}/invoke?code=${SECRET}`, "{}"),
  },
  "a webhook with its key in the body": {
    refuse: (said) => [400, said],
    call: (url) => poster("it", [SECRET])(url, JSON.stringify({ routing_key: SECRET })),
  },
  "SQS through the SDK": sqs(sqsQueue),
  "SQS from Lambda's intake": sqs(sqsSender),
  "Lambda's secrets extension": {
    refuse: (said) => [401, said],
    call(url) {
      vi.stubEnv("PARAMETERS_SECRETS_EXTENSION_HTTP_PORT", new URL(url).port).stubEnv(
        "AWS_SESSION_TOKEN",
        SECRET,
      );
      return readSecret("config");
    },
  },
};

test.for(Object.keys(CLIENTS))("what %s says is quoted, and its secrets are not", async (name) => {
  const { refuse, call } = CLIENTS[name];
  // Wherever the quotation is cut, the cut falls inside a secret or its mask.
  const said = `turned down, password=hunter2 and ${SECRET.repeat(200)}`;
  const server = await localServer((request) => refuse(said, request));
  onTestFinished(server.stop);
  const reason = await call(server.url).then(() => "it succeeded", reasonOf);
  expect(reason).toContain("turned down");
  expect(reason).not.toMatch(/hunter2|plu|REDACTEDp/);
});

test("any other failure loses what has the shape of a secret", () => {
  const { message } = new Failure("refused", "git said: https://ci:hunter2@git.test is gone", "Look.");
  expect(message).toBe("git said: https://ci:REDACTED@git.test is gone");
});

test("so does any error in the log", () => {
  const lines = [];
  const log = jsonLog({ level: "info" }, { write: (line) => lines.push(JSON.parse(line)) });
  log.warn({ reason: "AUTH token=abc123", error: "postgres://k:hunter2@db.test" }, "failed");
  expect(lines).toMatchObject([{ reason: "AUTH token=REDACTED", error: "postgres://k:REDACTED@db.test" }]);
});
