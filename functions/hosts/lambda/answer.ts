import type { Hono } from "hono";
import { Failure, messageOf } from "../../../shared/domain/failure.ts";
import { jsonLog } from "../../../shared/json-log.ts";
import { Problem, problemResponse } from "../../api/problem.ts";
import { kept } from "./kept.ts";

export interface Host {
  app: Hono;
  /** Resolves once the queue has been told of all work so far. */
  settled(): Promise<void>;
}

function couldNotStart(error: unknown): Response {
  const remedy = error instanceof Failure ? error.remedy : undefined;
  jsonLog({ level: "error" }).error({ reason: messageOf(error), remedy }, "kubemend could not start");
  return problemResponse(new Problem(503, "kubemend could not start. The function's log has the cause."));
}

/** Starts the host at the first request. */
export function answeredBy(start: () => Promise<Host>) {
  const host = kept(start);
  return (request: Request, env: unknown): Promise<Response> =>
    host().then(async ({ app, settled }) => {
      const response = await app.fetch(request, env);
      // The process is frozen once it answers, so the queue hears of the work first.
      await settled();
      return response;
    }, couldNotStart);
}
