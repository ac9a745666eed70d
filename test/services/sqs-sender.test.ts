import { ReceiveMessageCommand } from "@aws-sdk/client-sqs";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { sqsSender } from "../../queues/sqs-sender.ts";
import { storageKeys } from "../../shared/config/storage.ts";
import { placeJob } from "../../shared/domain/job.ts";
import { silentLog } from "../../shared/log.ts";
import { startApiServer } from "../stand-ins/api-server.ts";
import { startMoto } from "./servers/moto.ts";

// On moto, a stand-in for SQS, which checks signatures with AWS's own botocore.

const moto = await startMoto();
afterAll(() => moto.stop());

function senderTo(url, env = moto.env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => vi.unstubAllEnvs());
  return sqsSender(storageKeys.queue.parse({ url }), silentLog);
}

async function callAws(service, parameters) {
  const authorization = `AWS4-HMAC-SHA256 Credential=dummy/20260101/us-east-1/${service}/aws4_request`;
  const request = { method: "POST", headers: { authorization }, body: new URLSearchParams(parameters) };
  const xml = await (await fetch(moto.endpoint, request)).text();
  return (tag) => new RegExp(`<${tag}>(.*?)</`).exec(xml)[1];
}

/** The environment of a function whose role may only send. */
async function functionEnv() {
  const allow = (statement) =>
    JSON.stringify({ Version: "2012-10-17", Statement: [{ Effect: "Allow", ...statement }] });
  const RoleName = "intake";
  const AssumeRolePolicyDocument = allow({ Action: "sts:AssumeRole", Principal: { AWS: "*" } });
  const role = await callAws("iam", { Action: "CreateRole", RoleName, AssumeRolePolicyDocument });
  const PolicyDocument = allow({ Action: "sqs:SendMessage", Resource: "*" });
  await callAws("iam", { Action: "PutRolePolicy", RoleName, PolicyName: "send", PolicyDocument });
  const given = await callAws("sts", { Action: "AssumeRole", RoleArn: role("Arn"), RoleSessionName: "test" });
  return {
    ...moto.env,
    AWS_ACCESS_KEY_ID: given("AccessKeyId"),
    AWS_SECRET_ACCESS_KEY: given("SecretAccessKey"),
    AWS_SESSION_TOKEN: given("SessionToken"),
  };
}

const checkSignatures = (on) =>
  fetch(`${moto.endpoint}/moto-api/reset-auth`, { method: "POST", body: on ? "0" : "inf" });

test("a job is sent with the role's signature, and refused with any other", async () => {
  const [QueueUrl, env] = [await moto.newQueue(), await functionEnv()];
  await checkSignatures(true);
  await senderTo(QueueUrl, env).send(placeJob("prod"));
  const forged = senderTo(QueueUrl, { ...env, AWS_SECRET_ACCESS_KEY: "dummy" }).send(placeJob("other"));
  await expect(forged).rejects.toMatchObject({ kind: "unavailable" });
  await checkSignatures(false);

  const { Messages } = await moto.sqs.send(new ReceiveMessageCommand({ QueueUrl, MaxNumberOfMessages: 10 }));
  expect(Messages.map(({ Body }) => JSON.parse(Body))).toEqual([placeJob("prod")]);
});

test("a dropped connection is tried once more", async () => {
  const { url, requests } = await startApiServer(({ socket }, _, nth) =>
    nth > 1 ? {} : void socket.destroy(),
  );
  await senderTo(`${url}/123456789012/jobs`).send(placeJob("prod"));
  expect(requests).toHaveLength(2);
});

test("a refusal is named, without the request that it quotes", async () => {
  const message =
    "The signature does not match.\n\nThe Canonical String was x-amz-security-token:dummy-session";
  const body = { __type: "com.amazon.coral.service#InvalidSignatureException", message };
  const { url } = await startApiServer(() => ({ status: 403, body }));
  const failure = await senderTo(`${url}/123456789012/jobs`)
    .send(placeJob("prod"))
    .catch((error) => error);
  expect(failure.message).toBe(
    "SQS queue jobs is unavailable: InvalidSignatureException: The signature does not match.",
  );
});
