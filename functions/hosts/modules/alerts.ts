import type { Module } from "../module.ts";

export const alertsModule: Module = {};
