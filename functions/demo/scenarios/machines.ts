import type { Scenario } from "../scenario.ts";

export const machineScenarios: Scenario[] = [];
