import type { Module } from "./module.ts";

export const consoleModule: Module = {
  routes: async (runtime) => (await import("../../console/routes.tsx")).consoleRoutes(runtime),
};
