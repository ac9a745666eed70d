// Lets Node 20 run the benchmark's TypeScript: node --import ./typescript.mjs FILE.ts
import { readFile } from "node:fs/promises";
import { register } from "node:module";
import { isMainThread } from "node:worker_threads";

if (isMainThread) register(import.meta.url);

export async function load(url, context, next) {
  const [, loader] = /\.(tsx?|json)$/.exec(url) ?? [];
  if (!loader || url.includes("/node_modules/")) return next(url, context);
  const { transform } = await import("esbuild");
  const options = { loader, format: "esm", target: "node20", jsx: "automatic", jsxImportSource: "hono/jsx" };
  const { code } = await transform(await readFile(new URL(url), "utf8"), options);
  return { format: "module", source: code, shortCircuit: true };
}
