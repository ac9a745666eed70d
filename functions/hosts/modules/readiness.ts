import type { Module } from "../module.ts";

export const readinessModule: Module = {};
