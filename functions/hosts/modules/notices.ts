import { Hono } from "hono";
import { secretsIn } from "../../../shared/domain/redact.ts";
import { SLACK_JOB, SLACK_TRACE_JOB } from "../../chatops/slack/deferred.ts";
import { outboxObserver } from "../../notices/observer.ts";
import { routing } from "../../notices/routes/routing.ts";
import { outboxSender } from "../../notices/sender.ts";
import type { Module } from "./module.ts";

const SLACK_JOBS = [
  [SLACK_JOB, "answerDeferred"],
  [SLACK_TRACE_JOB, "answerTrace"],
] as const;

export const noticesModule: Module = {
  parts(services) {
    const { routesOf, routeNamed } = routing(services);
    return {
      observers: [outboxObserver(routesOf, secretsIn(services.config))],
      jobs: [outboxSender(routeNamed, services)],
    };
  },
  runtimeJobs: (runtime) =>
    SLACK_JOBS.map(([kind, answer]) => ({
      kind,
      async run(id) {
        const { slack } = runtime().config.chat;
        if (slack) await (await import("../../chatops/slack/requests.ts"))[answer](slack, runtime(), id);
        return null;
      },
    })),
  async routes(runtime) {
    const { slack } = runtime.config.chat;
    if (!slack?.signingSecret) return new Hono();
    const { slackRoutes } = await import("../../chatops/slack/http.ts");
    const { slackRequests } = await import("../../chatops/slack/requests.ts");
    return slackRoutes(slack.signingSecret, runtime.store, slackRequests(slack, runtime));
  },
  async serve(runtime, signal) {
    const { slack } = runtime.config.chat;
    if (!slack?.appToken) return;
    const { holdSocket } = await import("../../chatops/slack/socket.ts");
    await holdSocket(slack, slack.appToken, runtime, signal);
  },
};
