import "./no-jit.ts";
import { Hono } from "hono";
import { handle, type LambdaEvent } from "hono/aws-lambda";
import { answeredBy } from "./answer.ts";
import { startIntake } from "./intake.ts";

// Built apart from the rest of kubemend, and shares no object with it. See scripts/build-lambda.mjs.
const rest = () => import("./api.ts");

const intake = answeredBy(() => startIntake(async (name) => (await rest()).broughtCluster(name)));

let restHasStarted = false;
async function answerWithRest(request: Request, env: unknown): Promise<Response> {
  const response = await (await rest()).answer(request, env);
  restHasStarted ||= response.status < 500;
  return response;
}

const front = new Hono()
  .all("/webhooks/alertmanager", ({ req, env }) => intake(req.raw, env))
  // Starting the rest would use up Slack's three seconds. Once it runs, a pause need not wait for a free worker.
  .all("/webhooks/slack/*", ({ req, env }) => (restHasStarted ? answerWithRest : intake)(req.raw, env))
  .all("*", ({ req, env }) => answerWithRest(req.raw, env));

/** For a function URL, an HTTP API or a load balancer. */
export const handler: (event: LambdaEvent) => Promise<object> = handle(front);
