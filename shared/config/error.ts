import { NotText } from "./text.ts";

export type KeyPath = readonly PropertyKey[];

/** Something wrong at a key. The message never holds a value, which may be a secret. */
export interface Mistake {
  path: KeyPath;
  message: string;
}

export interface ConfigProblem {
  line?: number;
  message: string;
}

/** Everything that is wrong with one config, a line each. */
export class ConfigError extends Error {
  readonly file: string;
  readonly problems: readonly ConfigProblem[];

  constructor(file: string, problems: readonly ConfigProblem[]) {
    super(
      problems.map(({ line, message }) => `${file}${line ? `, line ${line}` : ""}: ${message}`).join("\n"),
    );
    this.name = "ConfigError";
    this.file = file;
    this.problems = problems;
  }
}

/** `clusters[0].policy.mode` */
export function describePath(path: KeyPath): string {
  const steps = path.map((key) => (typeof key === "number" ? `[${key}]` : `.${String(key)}`));
  return steps.join("").replace(/^\./, "");
}

const FILE_ERRORS: Record<string, string> = {
  ENOENT: "there is no such file",
  ENOTDIR: "there is no such file",
  EACCES: "this user may not read it",
  EISDIR: "it is a directory",
};

export function whyUnreadable(error: unknown): string {
  if (error instanceof NotText) return error.message;
  const code = error instanceof Error && "code" in error ? String(error.code) : "unknown error";
  return FILE_ERRORS[code] ?? code;
}
