import type { Context, MiddlewareHandler } from "hono";
import { messageOf } from "../../shared/domain/failure.ts";
import { clip } from "../../shared/domain/text.ts";
import { SECOND } from "../../shared/domain/time.ts";
import type { Services } from "../worker/runtime.ts";
import { peerAddress, routeOf } from "./context.ts";
import { toProblem } from "./problem.ts";

const QUIET_MS = 5 * SECOND;

function fieldsOf(c: Context) {
  const problem = c.error && toProblem(c.error);
  const cause = problem?.cause;
  return {
    method: c.req.method,
    path: clip(c.req.path, 200),
    status: c.res.status,
    from: peerAddress(c),
    caller: c.get("caller")?.name,
    detail: problem && clip(problem.message, 500),
    cause: cause && (problem.status === 500 && cause instanceof Error ? cause.stack : messageOf(cause)),
  };
}

/** Logs failures, each kind at most every few seconds, since senders retry hard. */
export function logRequests({ log, config }: Pick<Services, "log" | "config">): MiddlewareHandler {
  const loggedAt = new Map<string, number>();
  const logsAll = config.log.level === "debug";
  return async (c, next) => {
    await next();
    const { status } = c.res;
    if (status < 400) {
      if (logsAll) log.debug(fieldsOf(c), "Answered a request");
      return;
    }
    const [kind, now] = [`${status} ${routeOf(c)}`, performance.now()];
    if (!logsAll && now - (loggedAt.get(kind) ?? -QUIET_MS) < QUIET_MS) return;
    loggedAt.set(kind, now);
    if (status < 500) log.warn(fieldsOf(c), "Refused a request");
    else log.error(fieldsOf(c), "Could not serve a request");
  };
}
