import { dirname, resolve } from "node:path";
import { badPlaybookSettings, type Configurable, duplicates, unknownScopes } from "./cross-checks.ts";
import { readDocument } from "./document.ts";
import { ConfigError, describePath, type KeyPath, type Mistake, whyUnreadable } from "./error.ts";
import { explainIssues, phrase } from "./explain.ts";
import { Config } from "./schema.ts";
import { formsAt, keysOf, type Schema, typesOf } from "./shape.ts";
import { readText } from "./text.ts";
import { resolveValues, type Surroundings } from "./values.ts";

export { ConfigError };

interface ParseOptions {
  env?: Surroundings["env"];
  /** Without them, the names and settings under `policy.playbooks` go unchecked. */
  playbooks?: readonly Configurable[];
}

/** The config's own forms at a path, and under `playbooks.<name>` that playbook's too. */
function formsWithSettings(path: KeyPath, playbooks: readonly Configurable[]): Schema[] {
  const at = path.indexOf("playbooks");
  const playbook =
    path[at - 1] === "policy" ? playbooks.find(({ name }) => name === path[at + 1]) : undefined;
  return [...formsAt(Config, path), ...(playbook ? formsAt(playbook.settings, path.slice(at + 2)) : [])];
}

/** Throws `ConfigError`. Relative paths start at the folder of `fileName`. */
export function parseConfig(text: string, fileName: string, options: ParseOptions = {}): Config {
  const { env = process.env, playbooks } = options;
  const document = readDocument(text, fileName);
  const forms = (path: KeyPath) => formsWithSettings(path, playbooks ?? []);
  const keysAt = (path: KeyPath) => keysOf(forms(path));
  const refuse = (mistakes: Mistake[]) => {
    const problems = mistakes.map(({ path, message }) => ({ line: document.lineOf(path), message }));
    return new ConfigError(
      fileName,
      problems.sort((a, b) => (a.line ?? 0) - (b.line ?? 0)),
    );
  };

  const directory = dirname(resolve(fileName));
  const filled = resolveValues(document, { env, directory, typesAt: (path) => typesOf(forms(path)) });
  const parsed = Config.safeParse(filled.value, { error: phrase });
  if (!parsed.success || filled.mistakes.length > 0) {
    const unfilled = new Set(filled.mistakes.map(({ path }) => describePath(path)));
    const invalid = explainIssues(parsed.error?.issues ?? [], [], keysAt);
    throw refuse([...filled.mistakes, ...invalid.filter(({ path }) => !unfilled.has(describePath(path)))]);
  }

  const config = parsed.data;
  const mistakes = [
    ...duplicates(config),
    ...unknownScopes(config),
    ...(playbooks ? badPlaybookSettings(config, playbooks, keysAt) : []),
  ];
  if (mistakes.length > 0) throw refuse(mistakes);
  return config;
}

/** With no file, the defaults. `playbooks` is a function because the config names users' own. */
export async function loadConfig(
  file: string | undefined,
  options: { playbooks?(config: Config): Promise<readonly Configurable[]> } = {},
): Promise<Config> {
  if (file === undefined) return Config.parse({});
  const text = await readText(file).catch((error: unknown) => {
    throw new ConfigError(file, [{ message: `cannot read the config: ${whyUnreadable(error)}` }]);
  });
  const config = parseConfig(text, file);
  return options.playbooks ? parseConfig(text, file, { playbooks: await options.playbooks(config) }) : config;
}
