import { readFileSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { ConfigDocument } from "./document.ts";
import { describePath, type KeyPath, type Mistake, whyUnreadable } from "./error.ts";
import { decodeText } from "./text.ts";

export interface Surroundings {
  env: Record<string, string | undefined>;
  /** Relative paths start here. */
  directory: string;
  /** The types that the schema takes at a path. */
  typesAt(path: KeyPath): Set<string>;
}

const REFERENCE = /\$\$\{|\$\{(?:file:([^}]+)|([A-Za-z_]\w*)(?::-([^}]*))?)\}/g;
const PATH_KEY = /^(kubeconfig|runbooks)$|(File|Files|Directory)$/;

function absolute(path: string, directory: string): string {
  return resolve(directory, path.replace(/^~(?=\/)/, homedir()));
}

function anchorPath(text: string, path: KeyPath, directory: string): string {
  const sqlite = describePath(path) === "store.url" ? /^sqlite:([^:/].*)$/.exec(text)?.[1] : undefined;
  if (sqlite) return `sqlite:${absolute(sqlite, directory)}`;
  const key = path.findLast((step) => typeof step === "string");
  return text !== "" && PATH_KEY.test(String(key)) ? absolute(text, directory) : text;
}

/** A variable is always text, so it takes the type that its key needs. */
function asWanted(text: string, types: Set<string>): unknown {
  if (types.has("boolean") && /^(true|false)$/.test(text)) return text === "true";
  if (types.has("number") && !types.has("string") && /^-?\d+(\.\d+)?$/.test(text)) return Number(text);
  return text;
}

/** Fills in variables and files, and makes paths absolute. What is filled in is never read as YAML. */
export function resolveValues(
  document: ConfigDocument,
  { env, directory, typesAt }: Surroundings,
): { value: unknown; mistakes: Mistake[] } {
  const mistakes: Mistake[] = [];

  function fill(text: string, path: KeyPath): string {
    const lacks = (what: string) => {
      mistakes.push({ path, message: `${describePath(path)} needs ${what}` });
      return "";
    };
    return text.replace(REFERENCE, (_, file?: string, name?: string, fallback?: string) => {
      if (name !== undefined) {
        const value = fallback === undefined ? env[name] : env[name] || fallback;
        // `echo secret | base64` leaves a line break in many a Kubernetes Secret.
        return value?.replace(/[\r\n]+$/, "") ?? lacks(`the environment variable ${name}, which is not set`);
      }
      if (file === undefined) return "${";
      try {
        return decodeText(readFileSync(absolute(file, directory))).trim();
      } catch (error) {
        return lacks(`${absolute(file, directory)}, but ${whyUnreadable(error)}`);
      }
    });
  }

  function walk(value: unknown, path: KeyPath): unknown {
    if (Array.isArray(value)) return value.map((item, index) => walk(item, [...path, index]));
    if (typeof value === "object" && value !== null) {
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, walk(item, [...path, key])]),
      );
    }
    const types = typesAt(path);
    // A section whose lines are all commented out is empty.
    if (value === null) return types.has("object") ? {} : types.has("array") ? [] : null;
    if (typeof value === "string") return asWanted(anchorPath(fill(value, path), path, directory), types);
    return types.has("string") && !types.has(typeof value) ? (document.sourceOf(path) ?? value) : value;
  }

  return { value: walk(document.value, []), mistakes };
}
