import { chmod, rm } from "node:fs/promises";
import { build } from "esbuild";
import { leanZod } from "./lean-zod.mjs";

await rm("dist", { recursive: true, force: true });
await build({
  entryPoints: { kubemend: "functions/cli/main.ts", index: "functions/index.ts" },
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  // Each command loads only the chunks that it uses, which keeps start-up short and memory low.
  splitting: true,
  format: "esm",
  platform: "node",
  target: "node20",
  // These load native code or data files from their own folders.
  external: ["better-sqlite3", "ssh2", "bullmq", "pg-native"],
  banner: {
    js: 'import { createRequire as __createRequire } from "node:module"; const require = __createRequire(import.meta.url);',
  },
  plugins: [leanZod],
  logLevel: "warning",
});
await chmod("dist/kubemend.js", 0o755);
await import("./build-lambda.mjs");
