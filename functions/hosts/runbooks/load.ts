import { extname } from "node:path";
import { ConfigError, whyUnreadable } from "../../../shared/config/error.ts";
import { readText } from "../../../shared/config/text.ts";
import type { Playbook } from "../../../shared/domain/playbook.ts";
import { readYamlRunbook } from "./yaml.ts";

async function playbooksIn(text: string, file: string): Promise<Playbook[]> {
  if (/^\.ya?ml$/i.test(extname(file))) return [readYamlRunbook(text, file)];
  if (/^\.m?[jt]s$/.test(extname(file))) return (await import("./module.ts")).importPlaybooks(text, file);
  throw new ConfigError(file, [{ message: "a runbook's name must end in .yaml, .ts or .js" }]);
}

/** Throws `ConfigError`, with the file and the line. */
export async function loadRunbooks(
  files: readonly string[],
  builtIn: readonly Playbook[],
): Promise<Playbook[]> {
  const loaded: Playbook[] = [];
  for (const file of files) {
    const text = await readText(file).catch((error: unknown) => {
      throw new ConfigError(file, [{ message: `cannot read the runbook: ${whyUnreadable(error)}` }]);
    });
    for (const playbook of await playbooksIn(text, file)) {
      const refuse = (word: string, message: string) =>
        new ConfigError(file, [
          { line: text.split("\n").findIndex((line) => line.includes(word)) + 1, message },
        ]);
      if (
        playbook.name === "kubemend" ||
        [...builtIn, ...loaded].some(({ name }) => name === playbook.name)
      ) {
        throw refuse(playbook.name, `there is a playbook named ${playbook.name} already`);
      }
      if (!playbook.settings.safeParse({}).success) throw refuse("settings", "every setting needs a default");
      loaded.push(playbook);
    }
  }
  return loaded;
}
