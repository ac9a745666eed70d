import { type Context, Hono } from "hono";
import type { Runtime } from "../hosts/module.ts";
import type { Shared } from "./context.ts";
import { healthRoutes } from "./health-routes.ts";
import { incidentRoutes } from "./incident-routes.ts";
import { openKeyring } from "./keyring.ts";
import { observeRequests } from "./observe.ts";
import { documented, openApiDocument } from "./openapi.ts";
import { Problem, problemResponse, toProblem } from "./problem.ts";
import { serviceRoutes } from "./service-routes.ts";

function noRoute(app: Hono, { req: { method, path } }: Context): Response {
  const allowed = ["GET", "POST", "PUT"].filter((other) =>
    app.router.match(other, path)[0].some(([[, route]]) => route.method === other),
  );
  if (allowed.length === 0)
    return problemResponse(new Problem(404, `There is no route ${path} on this server.`));
  const response = problemResponse(new Problem(405, `${path} takes ${allowed.join(" or ")}, not ${method}.`));
  response.headers.set("allow", allowed.join(", "));
  return response;
}

/** With `serveApi` false, as on a worker, it serves health and metrics alone. */
export async function createApp(
  runtime: Runtime,
  options: { routes: Hono[]; serveApi: boolean },
): Promise<Hono> {
  const app = new Hono({ strict: false });
  app.onError((error) => problemResponse(toProblem(error)));
  app.notFound((c) => noRoute(app, c));
  app.use(observeRequests(runtime));
  app.route("/", healthRoutes(runtime));
  if (!options.serveApi) return app;

  const shared: Shared = {
    keyring: await openKeyring(runtime.config.tokens, runtime.log),
    bytesInFlight: { known: 0, anonymous: 0 },
  };
  app.use((c, next) => {
    c.set("shared", shared);
    return next();
  });
  for (const routes of [incidentRoutes(runtime), serviceRoutes(runtime), ...options.routes])
    app.route("/", routes);

  let document: object | undefined;
  app.get("/openapi.json", documented({ summary: "This document" }), (c) => {
    document ??= openApiDocument(app);
    return c.json(document);
  });
  return app;
}
