import { ConfigError } from "../../../shared/config/error.ts";
import { configJsonSchema } from "../../../shared/config/json-schema.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { configWarnings } from "../../../shared/config/warnings.ts";
import { resolvePolicy } from "../../../shared/domain/policy.ts";
import { formatDuration } from "../../../shared/domain/time.ts";
import { EXIT } from "../../terminal/exit.ts";
import { heading, paint, paragraph, print, printJson, table } from "../../terminal/output.ts";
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

async function tryConnections(config: Config, quiet: boolean) {
  const { checkEverything } = await import("../../hosts/checks/index.ts");
  const { loadPlaybooks } = await import("../../hosts/playbooks.ts");
  const runbooks = (await loadPlaybooks(config)).filter(({ causes }) => !causes);
  const checks = [];
  if (!quiet) heading("Connections");
  for await (const check of checkEverything(config, runbooks)) {
    checks.push(check);
    if (quiet) continue;
    paragraph(
      check.ok ? paint("green", "  ok    ") : paint("red", "  FAILS "),
      `${check.name}: ${check.detail}`,
    );
    if (check.remedy) paragraph("        ", check.remedy);
  }
  return checks;
}

export async function checkConfig(options: {
  config?: string;
  connect?: boolean;
  json?: boolean;
}): Promise<number> {
  const { config: file, json = false } = options;
  const config = await readConfig(options).catch((error: unknown) => {
    if (json && error instanceof ConfigError) printJson({ ok: false, problems: error.problems });
    throw error;
  });
  const summary = summarise(config);
  const warnings = configWarnings(config);
  if (!json) {
    print(paint("green", file ? `${file} is valid.` : "No config is given, so the defaults apply."));
    table(
      [],
      Object.entries(summary).map(([key, value]) => [paint("dim", key), value]),
      "  ",
    );
    for (const warning of warnings) paragraph(paint("yellow", "warning: "), warning);
  }
  const connections = options.connect ? await tryConnections(config, json) : undefined;
  const ok = connections?.every((check) => check.ok) ?? true;
  if (json) printJson({ ok, problems: [], warnings, summary, connections });
  return ok ? EXIT.ok : EXIT.unsure;
}

export function printSchema(): number {
  printJson(configJsonSchema());
  return EXIT.ok;
}
