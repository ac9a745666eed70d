import "./no-jit.ts";
import { Hono } from "hono";
import { handle, type LambdaEvent } from "hono/aws-lambda";
import { answeredBy } from "./answer.ts";
import { startIntake } from "./intake.ts";

// Built apart from the rest of kubemend, and shares no object with it. See scripts/build-lambda.mjs.
const rest = () => import("./api.ts");

const takeAlerts = answeredBy(() => startIntake(async (name) => (await rest()).broughtCluster(name)));

const front = new Hono()
  .all("/webhooks/alertmanager", ({ req, env }) => takeAlerts(req.raw, env))
  .all("*", async ({ req, env }) => (await rest()).answer(req.raw, env));

/** For a function URL, an HTTP API or a load balancer. */
export const handler: (event: LambdaEvent) => Promise<object> = handle(front);
