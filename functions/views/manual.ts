import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/** A page of the manual, as a path in the package, with an optional anchor. It cannot lead out of `docs`. */
export const isManualPage = (path: string): boolean => /^docs(\/[\w-]+)+\.md(#[\w-]+)?$/.test(path);

/** Where a file of the package is on this machine. */
export function inPackage(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve("kubemend/package.json")), path);
}

export function consoleUrl(publicUrl: string | undefined, path: string): string | undefined {
  return publicUrl && `${publicUrl.replace(/\/+$/, "")}/${path}`;
}

/** For a reader who may have no console to follow a link to. */
export const describeHelp = (docs: string): string => `${docs}, in kubemend's package and in its console`;
