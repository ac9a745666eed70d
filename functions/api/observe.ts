import type { Context, MiddlewareHandler } from "hono";
import { routePath } from "hono/route";
import { Counter, Histogram, type Registry } from "prom-client";
import { messageOf } from "../../shared/domain/failure.ts";
import { clip } from "../../shared/domain/text.ts";
import { SECOND } from "../../shared/domain/time.ts";
import type { Services } from "../hosts/module.ts";
import { peerAddress } from "./context.ts";
import { toProblem } from "./problem.ts";

const QUIET_MS = 5 * SECOND;

function httpMetrics(metrics: Registry) {
  const requests = new Counter({
    name: "kubemend_http_requests_total",
    help: "HTTP requests, by route and status code",
    labelNames: ["route", "code"],
    registers: [],
  });
  const duration = new Histogram({
    name: "kubemend_http_request_duration_seconds",
    help: "Time to answer an HTTP request",
    labelNames: ["route"],
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [],
  });
  // A runtime may be given a new app, whose series then take over.
  metrics.removeSingleMetric("kubemend_http_requests_total");
  metrics.removeSingleMetric("kubemend_http_request_duration_seconds");
  metrics.registerMetric(requests);
  metrics.registerMetric(duration);
  return { requests, duration };
}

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

/** Counts every request. Logs failures, each kind at most every few seconds, since senders retry hard. */
export function observeRequests({ metrics, log, config }: Services): MiddlewareHandler {
  const { requests, duration } = httpMetrics(metrics);
  const loggedAt = new Map<string, number>();
  const logsAll = config.log.level === "debug";
  return async (c, next) => {
    const started = performance.now();
    await next();
    const now = performance.now();
    const { status } = c.res;
    // The pattern and not the path, so that the number of series is fixed.
    const route = routePath(c, -1).replace(/^\/\*$/, "other");
    requests.inc({ route, code: status });
    duration.observe({ route }, (now - started) / SECOND);

    if (status < 400) {
      if (logsAll) log.debug(fieldsOf(c), "Answered a request");
      return;
    }
    const kind = `${status} ${route}`;
    if (!logsAll && now - (loggedAt.get(kind) ?? -QUIET_MS) < QUIET_MS) return;
    loggedAt.set(kind, now);
    if (status < 500) log.warn(fieldsOf(c), "Refused a request");
    else log.error(fieldsOf(c), "Could not serve a request");
  };
}
