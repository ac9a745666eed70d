import { alertLocator } from "../../ingest/alert-locator.ts";
import { targetFinders } from "../../ingest/target-finders.ts";
import type { Module } from "./module.ts";

export const alertsModule: Module = {
  parts: ({ fleet }) => ({ locators: [alertLocator(fleet)], finders: targetFinders(fleet) }),
  routes: async (runtime) => (await import("../../ingest/alert-routes.ts")).alertRoutes(runtime),
};
