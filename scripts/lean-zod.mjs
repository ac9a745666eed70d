import { readFile } from "node:fs/promises";

/** Leaves out what kubemend does not use of zod: all translations, and whatever no file names. */
export const leanZod = {
  name: "lean-zod",
  setup(build) {
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
    // esbuild shakes a namespace that is imported as one, and not one that is re-exported by name.
    build.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      loader: "ts",
      contents: (await readFile(path, "utf8")).replace('import { z } from "zod"', 'import * as z from "zod"'),
    }));
  },
};
