import type { MiddlewareHandler } from "hono";
import { Counter, Histogram, type Registry } from "prom-client";
import { SECOND } from "../../shared/domain/time.ts";
import { routeOf } from "./context.ts";

export function countRequests(metrics: Registry): MiddlewareHandler {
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

  return async (c, next) => {
    const started = performance.now();
    await next();
    const route = routeOf(c);
    requests.inc({ route, code: c.res.status });
    duration.observe({ route }, (performance.now() - started) / SECOND);
  };
}
