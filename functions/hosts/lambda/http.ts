import { Hono } from "hono";
import { handle, type LambdaEvent } from "hono/aws-lambda";
import { Registry } from "prom-client";
import type { Fleet } from "../../../shared/clients/cluster.ts";
import { configuredFleet } from "../../../shared/clients/fleet.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { jsonLog } from "../../../shared/json-log.ts";
import { createApp } from "../../api/app.ts";
import { Problem, problemResponse } from "../../api/problem.ts";
import { alertRoutes } from "../../ingest/alert-routes.ts";
import { createEngine } from "../../worker/engine.ts";
import { partsOf } from "../parts.ts";
import { basics, everything, kept } from "./instance.ts";

/** Only a cluster that Cluster API may have brought calls for the whole engine. */
function lightFleet(config: Config): Fleet {
  const { list, get } = configuredFleet(config);
  const found = async (name: string) =>
    config.clusters.some(({ clusterApi }) => clusterApi)
      ? (await everything()).runtime.fleet.get(name)
      : undefined;
  return { list, get: async (name) => (await get(name)) ?? found(name) };
}

/** Takes alerts with no playbook, probe or chat client loaded, which keeps a cold start short. */
const intake = kept(async () => {
  const { queue, ...given } = await basics();
  const services = { ...given, fleet: lightFleet(given.config), metrics: new Registry() };
  const engine = createEngine({ ...services, queue, parts: partsOf([], services) });
  const runtime = { ...services, desk: engine.desk, playbooks: [] };
  return { engine, app: await createApp(runtime, { routes: [await alertRoutes(runtime)], serveApi: true }) };
});

const rest = kept(async () => {
  const { engine, app } = await everything();
  return { engine, app: await app() };
});

function answeredBy(host: typeof intake) {
  return async ({ req, env }: { req: { raw: Request }; env: unknown }) => {
    const { engine, app } = await host();
    const response = await app.fetch(req.raw, env);
    // The process is frozen once it answers, so the queue hears of the work first.
    await engine.settled();
    return response;
  };
}

const front = new Hono()
  .all("/webhooks/alertmanager", answeredBy(intake))
  .all("*", answeredBy(rest))
  .onError((error) => {
    const remedy = error instanceof Failure ? error.remedy : undefined;
    jsonLog({ level: "error" }).error({ reason: messageOf(error), remedy }, "kubemend could not start");
    return problemResponse(new Problem(503, "kubemend could not start. The function's log has the cause."));
  });

/** For a function URL, an HTTP API or a load balancer. */
export const handler: (event: LambdaEvent) => Promise<object> = handle(front);
