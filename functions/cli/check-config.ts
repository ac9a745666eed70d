import { ConfigError } from "../../shared/config/error.ts";
import type { Config } from "../../shared/config/schema.ts";
import { resolvePolicy } from "../../shared/domain/policy.ts";
import { formatDuration } from "../../shared/domain/time.ts";
import { EXIT } from "./exit.ts";
import { paint, print, printJson, table } from "./output.ts";
import { readConfig } from "./settings.ts";

const schemeOf = (url: string) => /^\w+/.exec(url)?.[0] ?? "";

/** What the config comes to, for a person to hold against what they meant. It shows no secret. */
function summarise(config: Config) {
  const { clusters, policy, tokens, patrol, store, queue } = config;
  const modeOf = (own?: Config["policy"]) => resolvePolicy(policy, own).mode;
  const served = clusters.map((cluster) => `${cluster.name} (${modeOf(cluster.policy)})`);
  return {
    listen: `${config.listen}${config.tls ? ", with TLS" : ""}`,
    clusters: served.join(", ") || `the current kubeconfig's (${modeOf()})`,
    patrol: patrol ? `every ${formatDuration(patrol.every)}` : "off",
    store: schemeOf(store.url?.reveal() ?? "sqlite"),
    queue: schemeOf(queue.url.reveal()).replace(/^https?$/, "sqs"),
    tokens: tokens.map(({ name, role }) => `${name} (${role})`).join(", ") || "generated, one for each role",
  };
}

export async function checkConfig(options: { config?: string; json?: boolean }): Promise<number> {
  const config = await readConfig(options).catch((error: unknown) => {
    if (options.json && error instanceof ConfigError) printJson({ ok: false, problems: error.problems });
    throw error;
  });
  const summary = summarise(config);
  if (options.json) printJson({ ok: true, problems: [], summary });
  else {
    print(
      paint(
        "green",
        options.config ? `${options.config} is valid.` : "No config is given, so the defaults apply.",
      ),
    );
    table(
      [],
      Object.entries(summary).map(([key, value]) => [paint("dim", key), value]),
      "  ",
    );
  }
  return EXIT.ok;
}
