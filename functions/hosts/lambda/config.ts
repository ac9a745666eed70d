import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { ConfigError, loadConfig, parseConfig } from "../../../shared/config/load.ts";
import type { Config } from "../../../shared/config/schema.ts";
import { readSecret } from "./secrets.ts";

const Files = z.record(z.string().regex(/^\w[\w.-]*$/), z.string());

function parseFiles(text: string, secretId: string): z.infer<typeof Files> {
  try {
    return Files.parse(JSON.parse(text));
  } catch {
    // The parser's own message would quote the secret.
    throw new ConfigError(secretId, [
      { message: "must be a JSON object of plain file names and their text" },
    ]);
  }
}

/** Where the config's relative paths start. Kubeconfigs and keys have to be files, and a package is no place for them. */
async function filesFolder(secretId: string | undefined): Promise<string> {
  if (!secretId) return process.cwd();
  const files = parseFiles(await readSecret(secretId), secretId);
  const folder = await mkdtemp(join(tmpdir(), "kubemend-"));
  for (const [name, text] of Object.entries(files))
    await writeFile(join(folder, name), text, { mode: 0o600 });
  return folder;
}

async function readConfig({ env } = process): Promise<Config> {
  if (env.KUBEMEND_CONFIG) return loadConfig(env.KUBEMEND_CONFIG);
  const text = env.KUBEMEND_CONFIG_SECRET
    ? await readSecret(env.KUBEMEND_CONFIG_SECRET)
    : env.KUBEMEND_CONFIG_TEXT;
  if (text) return parseConfig(text, join(await filesFolder(env.KUBEMEND_FILES_SECRET), "config.yaml"));
  const message = "set KUBEMEND_CONFIG_SECRET, KUBEMEND_CONFIG_TEXT or KUBEMEND_CONFIG";
  throw new ConfigError("the function's environment", [{ message }]);
}

/** Throws `ConfigError` for what only works in a process that lives on and has a disk. */
export async function lambdaConfig(): Promise<Config> {
  const config = await readConfig();
  const needs = [
    [config.store.url?.reveal().startsWith("postgres"), "store.url must be a postgres:// URL"],
    [config.queue.url.reveal().startsWith("http"), "queue.url must be the URL of an SQS queue"],
    [config.tokens.length > 0, "tokens must be given, since generated ones cannot be kept"],
    [config.clusters.length > 0, "clusters must be given, since there is no current kubeconfig"],
  ] as const;
  const problems = needs.flatMap(([met, message]) => (met ? [] : [{ message: `on Lambda, ${message}` }]));
  if (problems.length > 0) throw new ConfigError("the config", problems);
  return config;
}
