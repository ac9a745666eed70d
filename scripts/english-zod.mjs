/** `import { z }` defeats esbuild's tree shaking, and zod's translations are half of its size. */
export const englishZod = {
  name: "english-zod",
  setup(build) {
    build.onLoad({ filter: /zod[\\/]v4[\\/]locales[\\/]index\.js$/ }, () => ({
      contents: 'export { default as en } from "./en.js";',
    }));
  },
};
