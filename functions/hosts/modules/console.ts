import type { Module } from "../module.ts";

export const consoleModule: Module = {};
