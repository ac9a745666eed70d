import type { Scenario } from "../scenario.ts";

export const readinessScenarios: Scenario[] = [];
