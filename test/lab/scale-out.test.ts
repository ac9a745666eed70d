import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { startMoto } from "../services/servers/moto.ts";
import { startPostgres } from "../services/servers/postgres.ts";
import { startRedis } from "../services/servers/redis.ts";
import { startLambda } from "../stand-ins/lambda.ts";
import { apiClient, kubemend, probePods, serve, writeConfig, writes } from "./harness/kubemend.ts";
import { startLab } from "./harness/lab.ts";
import { startTraffic } from "./harness/pods.ts";
import { installCalico } from "./stand-ins/calico/install.ts";

// The repair of vxlan.test.ts, on the other stores and queues. SQS is moto, and Lambda's runtime is a stand-in.
const policy = { mode: "auto" };

let lab, calico, traffic, postgres, earlierWrites;
beforeAll(async () => {
  [lab, postgres] = await Promise.all([startLab({ nodes: 2 }), startPostgres()]);
  calico = await installCalico(lab);
  traffic = await startTraffic(lab);
});
afterAll(() => Promise.all([lab?.stop(), postgres?.stop()]));

beforeEach(async () => {
  await calico.setVxlanEnabled(false);
  expect(await traffic.state()).toBe("broken");
  earlierWrites = writes(lab).length;
});

const alertAboutEveryNode = (api) =>
  api.alert(...lab.nodes.map(({ name }) => ({ alertname: "CalicoVxlanDeviceMissing", node: name })));

async function expectOneProvedRepair(api, configFile: string) {
  const incident = await api.waitFor("repaired");
  expect(incident.findings[0].cause).toBe("vxlan-disabled");
  expect(await traffic.state()).toBe("flowing");
  expect(writes(lab).slice(earlierWrites)).toEqual(["patch felixconfigurations/default"]);
  await expect.poll(() => probePods(lab)).toEqual([]);
  expect((await kubemend(lab, ["audit", "verify", "--config", configFile])).code).toBe(0);
}

test("PostgreSQL and BullMQ, with the API and the worker in separate processes", async () => {
  const redis = await startRedis();
  onTestFinished(redis.stop);
  const config = { policy, store: { url: await postgres.newDatabase() }, queue: { url: redis.url } };
  const api = await serve(lab, config, { args: ["--roles", "api"] });
  onTestFinished(() => api.stop());
  const worker = await serve(lab, config, { args: ["--roles", "worker"] });
  onTestFinished(() => worker.stop());

  await alertAboutEveryNode(api);
  await expectOneProvedRepair(api, api.configFile);
});

test("PostgreSQL and SQS, through the bundled Lambda handlers", async () => {
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const queueUrl = await moto.newQueue();
  const store = { url: await postgres.newDatabase() };
  const { configFile, tokens } = writeConfig(lab, { policy, store, queue: { url: queueUrl } });
  const lambda = await startLambda({ moto, queueUrl, env: { KUBEMEND_CONFIG: configFile } });
  onTestFinished(lambda.stop);
  const api = apiClient(lambda.url, tokens);

  await alertAboutEveryNode(api);
  await expectOneProvedRepair(api, configFile);
  expect(lambda.errors).toEqual([]);
});

test("an API outage during verification does not undo a good repair", async () => {
  // Felix is held back, so that the proof cannot pass before the outage begins.
  calico.felix.options.reconcile = "at-start";
  const server = await serve(lab, { policy });
  onTestFinished(() => server.stop());
  await alertAboutEveryNode(server);
  const { id } = await server.waitFor("verifying");
  const proofResult = async () => (await server.incident(id)).proof?.result;
  await expect.poll(proofResult).toBe("failed");

  await lab.stopApiServer();
  await expect.poll(proofResult).toBe("unknown");
  await lab.startApiServer();
  await calico.felix.resync();

  await expectOneProvedRepair(server, server.configFile);
  expect((await server.journal(id)).filter(({ type }) => type.startsWith("undo"))).toEqual([]);
});
