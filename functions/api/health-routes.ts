import { setTimeout as sleep } from "node:timers/promises";
import { Hono } from "hono";
import { z } from "zod";
import { SECOND } from "../../shared/domain/time.ts";
import type { Services } from "../worker/runtime.ts";
import { documented } from "./openapi.ts";
import { Problem } from "./problem.ts";

const Health = z.object({ status: z.literal("ok") });

async function timeUp(): Promise<never> {
  await sleep(3 * SECOND, undefined, { ref: false });
  throw new Error("No answer within 3s");
}

export function healthRoutes({ store, metrics }: Services): Hono {
  const routes = new Hono();

  routes.get("/healthz", documented({ summary: "Whether the process runs", response: Health }), (c) =>
    c.json({ status: "ok" }),
  );

  // No cluster is asked: kubemend must go on taking alerts when one is down.
  routes.get("/readyz", documented({ summary: "Whether the store answers", response: Health }), async (c) => {
    await Promise.race([store.findIncidents({}, 1), timeUp()]).catch((cause: unknown) => {
      throw new Problem(503, "The store does not answer.", { cause });
    });
    return c.json({ status: "ok" });
  });

  routes.get(
    "/metrics",
    documented({ summary: "Prometheus metrics", contentType: "text/plain" }),
    async (c) => c.body(await metrics.metrics(), 200, { "content-type": metrics.contentType }),
  );

  return routes;
}
