import { rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { englishZod } from "./english-zod.mjs";

const outdir = "dist/lambda";

// The folder is a whole deployment package: it holds no native code, and needs no node_modules.
await rm(outdir, { recursive: true, force: true });
await build({
  entryPoints: ["http", "worker", "schedule"].map((name) => `functions/hosts/lambda/${name}.ts`),
  outdir,
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // Only the ES modules of the AWS SDK can be cut down to what is used.
  mainFields: ["module", "main"],
  conditions: ["module"],
  plugins: [englishZod],
  minifyWhitespace: true,
  minifySyntax: true,
  // The first two are never loaded on Lambda. The rest are optional speed-ups of pg and ssh2.
  external: ["better-sqlite3", "bullmq", "pg-native", "cpu-features", "*.node"],
  define: { __dirname: "import.meta.dirname" },
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  logLevel: "warning",
});
await writeFile(`${outdir}/package.json`, '{ "type": "module", "private": true }\n');
