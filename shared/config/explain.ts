import { closest } from "fastest-levenshtein";
import type { z } from "zod";
import { plainLine } from "../domain/text.ts";
import { describePath, type KeyPath, type Mistake } from "./error.ts";

type Issue = z.core.$ZodIssue;

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping of keys to values",
  record: "a mapping of keys to values",
};

const typeName = (type: string) => TYPE_NAMES[type] ?? type;
const oneOf = (choices: readonly unknown[]) => choices.join(", ").replace(/, (?!.*, )/, " or ");

/** Zod's issues as the end of a sentence that starts with the key. A schema's own message comes first. */
export const phrase: z.core.$ZodErrorMap = (issue) => {
  if (issue.input === undefined) return "is required";
  if (issue.input === null) return "has no value";
  switch (issue.code) {
    case "invalid_type":
      return `must be ${typeName(issue.expected)}`;
    case "invalid_value":
      return `must be ${oneOf(issue.values)}`;
    case "too_small":
      if (issue.origin === "number")
        return `must be ${issue.inclusive ? "at least" : "over"} ${issue.minimum}`;
      return issue.minimum === 1 ? "must not be empty" : `must have a length of at least ${issue.minimum}`;
    case "too_big":
      if (issue.origin === "number")
        return `must be ${issue.inclusive ? "at most" : "under"} ${issue.maximum}`;
      return `must have a length of at most ${issue.maximum}`;
    case "invalid_format":
      return issue.format === "regex" ? `must match ${issue.pattern}` : `must be a valid ${issue.format}`;
    case "invalid_union":
      return "options" in issue && Array.isArray(issue.options)
        ? `must be ${oneOf(issue.options)}`
        : undefined;
    default:
      return undefined;
  }
};

export function nearest(word: string, choices: readonly string[]): string | undefined {
  const lower = word.toLowerCase();
  const lowered = choices.map((choice) => choice.toLowerCase());
  const abbreviated = lowered.filter((choice) => lower.length > 2 && choice.startsWith(lower));
  return choices[lowered.indexOf(closest(lower, abbreviated.length > 0 ? abbreviated : lowered))];
}

export function unknownName(kind: string, path: KeyPath, name: string, valid: readonly string[]): Mistake {
  // What follows a colon or an equals sign is a value that lost its space.
  const shown = plainLine(name.replace(/[:=].*/s, ""), 80);
  const where = path.length > 0 ? ` in ${describePath(path)}` : "";
  const suggestion = nearest(shown, valid);
  const hint = suggestion === undefined ? "It takes none" : `Did you mean "${suggestion}"?`;
  return { path: [...path, name], message: `unknown ${kind} "${shown}"${where}. ${hint}` };
}

/** A valid key that stands outside its section is nearer to itself than to any other. */
function unknownKey(path: KeyPath, key: string, keysAt: (path: KeyPath) => string[]): Mistake {
  const below = keysAt(path).filter((section) => keysAt([...path, section]).includes(key));
  if (below.length === 0) return unknownName("key", path, key, keysAt(path));
  const places = below.map((section) => `"${section}.${key}"`);
  const where = path.length > 0 ? ` in ${describePath(path)}` : "";
  return { path: [...path, key], message: `unknown key "${key}"${where}. Did you mean ${oneOf(places)}?` };
}

const isOtherForm = ({ code, path }: Issue) =>
  path.length === 0 && (code === "invalid_type" || code === "invalid_value");

const weight = (issues: Issue[]) =>
  issues.reduce((sum, issue) => sum + (issue.code === "unrecognized_keys" ? issue.keys.length : 1), 0);

function formName(issue: Issue): string {
  if (issue.code === "invalid_value") return issue.values.join(", ");
  return issue.code === "invalid_type" ? typeName(issue.expected) : issue.message;
}

export function explainIssues(
  issues: readonly Issue[],
  base: KeyPath,
  keysAt: (path: KeyPath) => string[],
): Mistake[] {
  return issues.flatMap((issue): Mistake[] => {
    const path = [...base, ...issue.path];
    const subject = describePath(path) || "the config";
    if (issue.code === "unrecognized_keys") {
      return issue.keys.map((key) => unknownKey(path, key, keysAt));
    }
    if (issue.code !== "invalid_union" || issue.errors.length === 0) {
      return [{ path, message: `${subject}${/^[A-Z]/.test(issue.message) ? ":" : ""} ${issue.message}` }];
    }
    // The form that was meant is the one of the right type with the fewest mistakes.
    const [meant] = issue.errors
      .filter((form) => !form.some(isOtherForm))
      .sort((a, b) => weight(a) - weight(b));
    if (meant) return explainIssues(meant, path, keysAt);
    const forms = new Set(issue.errors.flat().filter(isOtherForm).map(formName));
    return [{ path, message: `${subject} must be ${[...forms].join(", or ")}` }];
  });
}
