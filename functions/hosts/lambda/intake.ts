import { sqsSender } from "../../../queues/sqs-sender.ts";
import { jsonLog } from "../../../shared/json-log.ts";
import { openStore } from "../../../shared/store/setup/open.ts";
import { emptyApp, sharedState } from "../../api/frame.ts";
import { alertRoutes } from "../../ingest/alert-routes.ts";
import { Dispatcher } from "../../worker/dispatcher.ts";
import { createSignalIntake } from "../../worker/signal-intake.ts";
import type { Host } from "./answer.ts";
import { lambdaConfig } from "./config.ts";
import { kept } from "./kept.ts";

const configured = kept(lambdaConfig);

/**
 * Takes alerts and Slack's requests with no playbook, cluster client, metric or AWS SDK loaded, which keeps a cold start short.
 * Only a cluster that Cluster API may have brought calls for the whole engine.
 */
export async function startIntake(
  brought: (name: string) => Promise<{ name: string } | undefined>,
): Promise<Host> {
  const config = await configured();
  const { clusters } = config;
  const log = jsonLog(config.log);
  const dispatcher = new Dispatcher(sqsSender(config.queue, log), log);
  const store = await openStore(config.store.url?.reveal());
  const engineApi = createSignalIntake({ store, dispatcher });
  const fleet = {
    list: async () => clusters,
    get: async (name: string) =>
      clusters.find((cluster) => cluster.name === name) ??
      (clusters.some(({ clusterApi }) => clusterApi) ? brought(name) : undefined),
  };
  const app = emptyApp({ config, log })
    .use(await sharedState({ config, log }))
    .route("/", await alertRoutes({ config, log, engineApi, fleet }));
  const secret = config.chat.slack?.signingSecret;
  if (secret) {
    const { slackRoutes } = await import("../../chatops/slack/http.ts");
    const { deferredRequests } = await import("../../chatops/slack/deferred.ts");
    app.route("/", slackRoutes(secret, store, deferredRequests({ store, dispatcher })));
  }
  return { app, settled: () => dispatcher.settled() };
}
