import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The code block of a page that holds this text, so that what the docs show is what is tested. */
export function exampleIn(page, text) {
  const markdown = readFileSync(join(import.meta.dirname, "../../docs", page), "utf8");
  const block = [...markdown.matchAll(/^```\w*\n(.*?)^```/gms)].find(([, code]) => code.includes(text));
  if (!block) throw new Error(`${page} has no example with ${text}`);
  return block[1];
}
