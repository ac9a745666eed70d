import { timingSafeEqual } from "node:crypto";
import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { Child } from "hono/jsx";
import type { z } from "zod";
import { requireRole } from "../api/access.ts";
import {
  Approval,
  IncidentQuery,
  PauseRequest,
  Rejection,
  SignalQuery,
  UndoRequest,
} from "../api/contract.ts";
import { boundedBody, formBody, queryOf, REQUEST_LIMIT } from "../api/input.ts";
import { Problem, problemResponse, toProblem } from "../api/problem.ts";
import { exportIncident, findIncident } from "../api/queries.ts";
import { postMortem } from "../views/post-mortem.ts";
import type { Runtime } from "../worker/runtime.ts";
import { ASSETS } from "./assets/assets.ts";
import { FormToken, SignIn } from "./forms.ts";
import { strictHeaders } from "./headers.ts";
import { incidentPage } from "./pages/incident.tsx";
import { incidentsPage } from "./pages/incidents.tsx";
import { playbooksPage } from "./pages/playbooks.tsx";
import { ProblemPage, SignInPage } from "./pages/sign-in.tsx";
import { signalsPage } from "./pages/signals.tsx";
import { statusPage } from "./pages/status.tsx";
import { endSession, startSession } from "./session/session.ts";
import { requireOwnOrigin, type Visitor, visitorFinder } from "./session/visitor.ts";

async function show(page: Child, status = 200): Promise<Response> {
  const headers = {
    "content-type": "text/html; charset=utf-8",
    "cache-control": "no-store",
    ...(status === 401 && { "www-authenticate": 'Bearer realm="kubemend"' }),
  };
  return new Response(String(await html`<!doctype html>${page}`), { status, headers });
}

/** The page that a request is for, or that its form was on. */
function pageOf({ req }: Context): string {
  const { pathname, search } = new URL(req.url);
  return req.method === "GET" ? pathname + search : pathname.replace(/\/[^/]*$/, "") || "/";
}

function showProblem(error: unknown, c: Context): Promise<Response> | Response {
  const problem = toProblem(error);
  if (!c.req.header("accept")?.includes("text/html")) return problemResponse(problem);
  if (problem.status === 401) return show(<SignInPage next={pageOf(c)} />, 401);
  return show(
    <ProblemPage problem={problem} back={c.req.method === "GET" ? "/" : pageOf(c)} />,
    problem.status,
  );
}

function requireFormToken(c: Context, { formToken }: Visitor): void {
  if (formToken === undefined) return;
  const [given, wanted] = [Buffer.from(formBody(c, FormToken).formToken), Buffer.from(formToken)];
  if (given.length === wanted.length && timingSafeEqual(given, wanted)) return;
  throw new Problem(403, "This form is from an earlier sign-in, so nothing was done. Go back and try again.");
}

export function consoleRoutes(runtime: Runtime): Hono {
  const { config, engineApi, store } = runtime;
  const routes = new Hono().onError(showProblem);
  const visitorOf = visitorFinder(runtime);
  const smallBody = boundedBody({ limit: REQUEST_LIMIT });
  const idOf = (c: Context) => c.req.param("id") ?? "";

  const page = (path: string, render: (visitor: Visitor, c: Context) => Promise<Child>) =>
    routes.get(path, strictHeaders, async (c) => show(await render(await visitorOf(c), c)));

  page("/", (visitor, c) => incidentsPage(runtime, visitor, queryOf(c, IncidentQuery), new URL(c.req.url)));
  page("/incidents/:id", (visitor, c) => incidentPage(runtime, visitor, idOf(c)));
  page("/signals", (visitor, c) =>
    signalsPage(runtime, visitor, queryOf(c, SignalQuery), new URL(c.req.url)),
  );
  page("/status", (visitor) => statusPage(runtime, visitor));
  page("/playbooks", (visitor) => playbooksPage(runtime, visitor));

  routes.get("/incidents/:id/:file{export\\.json|post-mortem\\.md}", strictHeaders, async (c) => {
    const bundle = await exportIncident(runtime, await visitorOf(c), idOf(c));
    const json = c.req.param("file") === "export.json";
    return c.body(json ? JSON.stringify(bundle, null, 2) : postMortem(bundle), 200, {
      "content-type": json ? "application/json" : "text/markdown; charset=utf-8",
      "content-disposition": `attachment; filename="${bundle.incident.id}.${json ? "json" : "md"}"`,
      "cache-control": "no-store",
    });
  });

  const action = <T,>(
    path: string,
    form: z.ZodType<T>,
    act: (input: T, visitor: Visitor, c: Context) => Promise<unknown>,
  ) =>
    routes.post(path, strictHeaders, smallBody, async (c) => {
      requireOwnOrigin(c, config.publicUrl);
      const visitor = await visitorOf(c);
      requireFormToken(c, visitor);
      requireRole(visitor, "operator");
      await act(formBody(c, form), visitor, c);
      return c.redirect(pageOf(c), 303);
    });
  const named = async (visitor: Visitor, c: Context) => (await findIncident(store, visitor, idOf(c))).id;

  action("/incidents/:id/approve", Approval, async ({ planHash }, visitor, c) =>
    engineApi.approve(await named(visitor, c), planHash, visitor),
  );
  action("/incidents/:id/reject", Rejection, async (form, visitor, c) =>
    engineApi.reject(await named(visitor, c), form, visitor),
  );
  action("/incidents/:id/undo", UndoRequest, async (form, visitor, c) =>
    engineApi.undo(await named(visitor, c), form, visitor),
  );
  action("/status/pause", PauseRequest.strip(), ({ for: forMs, ...form }, visitor) =>
    engineApi.pause({ ...form, forMs }, visitor),
  );
  action("/status/resume", PauseRequest.strip(), ({ cluster }, visitor) =>
    engineApi.resume({ cluster }, visitor),
  );

  routes.get("/sign-in", strictHeaders, () => show(<SignInPage next="/" />));

  routes.post("/sign-in", strictHeaders, smallBody, async (c) => {
    requireOwnOrigin(c, config.publicUrl);
    const { token, next } = formBody(c, SignIn);
    const holder = c.get("shared").keyring.identify(token);
    if (!holder) return show(<SignInPage next={next} error="That is none of this server's tokens." />, 401);
    if (holder.role === "sender") {
      return show(
        <SignInPage next={next} error="That token may only send alerts. Use a viewer's or an operator's." />,
        403,
      );
    }
    await startSession(c, runtime, holder);
    return c.redirect(next, 303);
  });

  routes.post("/sign-out", strictHeaders, async (c) => {
    requireOwnOrigin(c, config.publicUrl);
    await endSession(c, runtime);
    return c.redirect("/sign-in", 303);
  });

  for (const { path, type, text } of Object.values(ASSETS)) {
    routes.get(path, strictHeaders, (c) =>
      c.body(text, 200, { "content-type": type, "cache-control": "max-age=31536000, immutable" }),
    );
  }
  return routes;
}
